"""The states of a review case, and what a moderator decides."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

MAX_NOTE_CHARACTERS = 4_000
URGENT = 1.0  # a case of this severity goes before all others, even those that are overdue
_LEAST_TIME = 0.05


class CaseStatus(StrEnum):
    OPEN = "open"
    DECIDED = "decided"
    SUPERSEDED = "superseded"  # its text was erased, or replaced by an edit


class CaseKind(StrEnum):
    """Why a case was last opened."""

    REVIEW = "review"  # the verdict asked for it, or there is none
    SAMPLE = "sample"
    REPORT = "report"
    APPEAL = "appeal"
    BROWSED = "browsed"  # a moderator took up a post that had no case


class Outcome(StrEnum):
    APPROVE = "approve"
    REMOVE = "remove"


def deadline(opened_at: datetime, severity: float, hours: float) -> datetime:
    """The graver a case, the sooner it is due. Taken by deadline, none then waits for ever."""
    return opened_at + timedelta(hours=hours * (1 - (1 - _LEAST_TIME) * severity))


@dataclass(frozen=True, kw_only=True, slots=True)
class CaseState:
    id: str
    status: CaseStatus
    kind: CaseKind
    version: int  # rises with each change that a moderator must see before deciding
    deadline: datetime
    escalated: bool
    edited: bool  # the post has a newer text
    holder: int | None  # the caller whose claim has not yet run out
    decision_id: int | None  # the decision in force


@dataclass(frozen=True, kw_only=True, slots=True)
class Choice:
    outcome: Outcome
    category: str | None = None  # the moderator's correction of the verdict's
    note: str | None = None


@dataclass(frozen=True, kw_only=True, slots=True)
class Decision:
    case_id: str
    decision: Outcome
    category: str | None
    note: str | None
    moderator: str
    decided_at: datetime


@dataclass(frozen=True, kw_only=True, slots=True)
class Complaint:
    kind: CaseKind  # a report or an appeal
    reporter: str = ""
    reason: str = ""
