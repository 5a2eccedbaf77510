"""A platform files a user's report or an author's appeal."""

from datetime import UTC, datetime

from moderation.domain.callers import Caller
from moderation.domain.errors import ConflictError
from moderation.domain.messages import Message
from moderation.domain.review.audit import Entry, Event
from moderation.domain.review.cases import Complaint
from moderation.service.look_up import visible
from moderation.service.review.consequences import LEAST_SEVERITY, put_in_queue
from moderation.settings import Settings
from moderation.store import audit
from moderation.store.database import Database
from moderation.store.review import cases, complaints, history
from moderation.store.review.cases import NewCase
from moderation.store.submit.posts import lock_posts


def complain(
    database: Database, caller: Caller, post_id: str, complaint: Complaint, settings: Settings
) -> str:
    """Returns the case's id. A repeat reopens nothing, so that it is safe to send again."""
    with database.writing() as db:
        lock_posts(db, [post_id])
        now, post = datetime.now(UTC), visible(history.latest_revision(db, post_id), caller)
        if history.any_erased(db, [post]):
            raise ConflictError(Message("the post has been erased, so there is nothing to review"))
        if not complaints.is_repeat(db, post, complaint):
            verdict = history.find_verdict(db, post.id)
            severity = max(verdict.severity if verdict else 0, LEAST_SEVERITY)
            said = {"reporter": complaint.reporter, "reason": complaint.reason}
            put_in_queue(db, [NewCase(post, complaint.kind, severity, **said)], now, settings)
            audit.record(db, Entry.about(post, now, caller.name, Event(complaint.kind)))
        return cases.find_cases(db, [post_id], now)[post_id].id
