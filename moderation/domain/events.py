"""The feed by which a platform follows what is decided about its posts."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any

from moderation.domain.review.cases import Decision
from moderation.domain.verdicts import Verdict

MAX_EVENTS = 1_000


class EventType(StrEnum):
    JUDGED = "post.judged"
    FAILED = "post.failed"  # the detector kept failing on it, so a moderator will decide
    DECIDED = "post.decided"
    UNDONE = "decision.undone"
    MUTED = "author.muted"  # also when a mute gets longer or shorter
    UNMUTED = "author.unmuted"  # before its time; a mute that runs out has no event


@dataclass(frozen=True, kw_only=True)
class Event:
    cursor: str
    type: EventType
    at: datetime
    post_id: str
    revision: int
    external_id: str | None
    community: str
    channel: str
    author: str | None
    is_name: bool
    metadata: dict[str, Any] | None
    verdict: Verdict | None  # on that revision
    decision: Decision | None  # the one that a decision or an undo put in force
    muted_until: datetime | None


@dataclass(frozen=True, kw_only=True)
class Events:
    events: list[Event]
    next: str  # the cursor to ask with next time
