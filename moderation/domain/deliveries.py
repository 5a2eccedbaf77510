"""What is to be done on a platform about one post."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from moderation.domain.posts import StoredRevision

REMOVED_TITLE = "Title removed"  # deleting a thread would take what others wrote in it


class LiftsMutesToChangeThem:
    """Marks an adapter whose platform cannot overwrite a mute, so that a change can end halfway."""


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
    muted_until: datetime | None  # the end that the platform has confirmed
    perhaps_muted_until: datetime | None  # an end that was sent since, and got no answer
    ordered_at: datetime
    due_at: datetime
    error: str | None
