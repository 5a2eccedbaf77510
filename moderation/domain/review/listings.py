"""Lists of posts for a moderator: what narrows them, and what each line shows."""

from dataclasses import dataclass
from datetime import datetime

from moderation.domain.review.cases import CaseKind, Outcome
from moderation.domain.verdicts import Action

LISTED_CHARACTERS = 1_000


@dataclass(frozen=True, kw_only=True)
class Filters:
    community: str | None = None
    author: str | None = None
    search: str | None = None
    category: str | None = None
    action: Action | None = None
    kind: CaseKind | None = None
    escalated: bool = False


@dataclass(frozen=True, kw_only=True, slots=True)
class ListedPost:
    id: int  # the revision's
    community: str
    channel: str
    author: str | None
    text: str  # both texts stop after LISTED_CHARACTERS
    restored: str | None
    received_at: datetime
    action: Action | None
    category: str | None
    score: float | None
    outcome: Outcome | None
    kind: CaseKind | None
    version: int | None
    deadline: datetime | None
    escalated: bool | None
    claimed_until: datetime | None
