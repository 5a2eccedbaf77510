"""The states of a review case, and what a moderator decides."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum


class CaseStatus(StrEnum):
    OPEN = "open"
    DECIDED = "decided"
    SUPERSEDED = "superseded"  # the post was edited, and the new text is judged by itself


class Outcome(StrEnum):
    APPROVE = "approve"
    REMOVE = "remove"


@dataclass(frozen=True, kw_only=True, slots=True)
class CaseState:
    status: CaseStatus
    holder: int | None  # the key whose claim has not yet run out


@dataclass(frozen=True, kw_only=True, slots=True)
class Decision:
    case_id: str
    decision: Outcome
    note: str | None
    moderator: str
    decided_at: datetime
