"""A platform files a user's report or an author's appeal."""

from datetime import UTC, datetime

from moderation.domain.callers import Caller
from moderation.domain.deliveries import Task
from moderation.domain.review.audit import Entry, Event
from moderation.domain.review.cases import CaseStatus, Complaint, deadline
from moderation.service.deliver.schedule import announce
from moderation.service.look_up import visible
from moderation.settings import Settings
from moderation.store import audit
from moderation.store.database import Database
from moderation.store.review import cases, history
from moderation.store.review.cases import NewCase

_LEAST_SEVERITY = 0.5


def complain(
    database: Database, caller: Caller, post_id: str, complaint: Complaint, settings: Settings
) -> str:
    """Returns the case's id. A repeat reopens nothing, so that it is safe to send again."""
    with database.writing() as db:
        now, hours = datetime.now(UTC), settings.review.deadline_hours
        post = visible(history.latest_revision(db, post_id), caller)
        verdict = history.find_verdict(db, post.id)
        severity = max(verdict.severity if verdict else 0, _LEAST_SEVERITY)
        before = cases.find_case(db, post, now)
        was_open = before and before.status is CaseStatus.OPEN
        new = NewCase(post, complaint.kind, severity)
        case = cases.lock_cases(db, [new], now, hours)[post]
        if cases.add_complaint(db, post, complaint, now):
            if not case.edited:
                cases.reopen(db, case, complaint.kind, now, deadline(now, severity, hours))
                if not was_open:
                    announce(db, settings, Task.NOTIFY, [post], now)
            audit.record(db, Entry.about(post, now, caller.name, Event(complaint.kind)))
    return case.id
