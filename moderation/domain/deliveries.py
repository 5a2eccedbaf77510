"""What is to be done on a platform about one post."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from moderation.domain.posts import StoredRevision


class Task(StrEnum):
    REMOVE = "remove"
    RESTORE = "restore"  # where the platform can bring a post back
    MUTE = "mute"  # brings the author's mute in line with their strikes, so it lifts one too
    NOTIFY = "notify"
    VERDICT = "verdict"  # these two are callbacks
    DECISION = "decision"


class DeliveryStatus(StrEnum):
    PENDING = "pending"
    DONE = "done"
    FAILED = "failed"
    WATCHED = "watched"  # it would have been done, had enforcement been on
    DROPPED = "dropped"  # nothing called for it any more
    UNDONE = "undone"  # a removal, after which the post was restored


@dataclass(frozen=True, kw_only=True, slots=True)
class Delivery:
    id: int
    connection: str
    task: Task
    post: StoredRevision
    status: DeliveryStatus
    round: int  # rises whenever it is ordered anew
    attempts: int
    interrupted: bool  # an attempt began, and nobody knows how it ended
    muted_until: datetime | None  # what the platform was last told, perhaps without an answer
    ordered_at: datetime
    due_at: datetime
    error: str | None
