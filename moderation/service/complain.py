"""A platform files a user's report or an author's appeal."""

from datetime import UTC, datetime

from moderation.domain.audit import Entry, Event
from moderation.domain.callers import Caller
from moderation.domain.cases import CaseStatus, Complaint, deadline
from moderation.domain.deliveries import Task
from moderation.service.look_up import visible
from moderation.service.orders import announce
from moderation.settings import Settings
from moderation.store import audit, cases, history
from moderation.store.cases import NewCase
from moderation.store.database import Database

_LEAST_SEVERITY = 0.5


def complain(
    database: Database, caller: Caller, post_id: str, complaint: Complaint, settings: Settings
) -> str:
    """Returns the case's id. A repeat reopens nothing, so that it is safe to send again."""
    with database.writing() as connection:
        now, hours = datetime.now(UTC), settings.review.deadline_hours
        post = visible(history.latest_revision(connection, post_id), caller)
        verdict = history.find_verdict(connection, post.id)
        severity = max(verdict.severity if verdict else 0, _LEAST_SEVERITY)
        before = cases.find_case(connection, post, now)
        was_open = before and before.status is CaseStatus.OPEN
        new = NewCase(post, complaint.kind, severity)
        case = cases.lock_cases(connection, [new], now, hours)[post]
        if cases.add_complaint(connection, post, complaint, now):
            if not case.edited:
                cases.reopen(connection, case, complaint.kind, now, deadline(now, severity, hours))
                if not was_open:
                    announce(connection, settings, Task.NOTIFY, [post], now)
            audit.record(connection, Entry.about(post, now, caller.name, Event(complaint.kind)))
    return case.id
