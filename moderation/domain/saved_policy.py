"""A policy that has been put in force, and where it came from."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from moderation.domain.policy import Policy


class Source(StrEnum):
    DEFAULTS = "defaults"
    FILE = "file"  # or the environment
    CONSOLE = "console"
    API = "api"
    ROLLBACK = "rollback"


@dataclass(frozen=True, kw_only=True, slots=True)
class Saving:
    """An entry of the history. Those of an earlier release have no source and no time."""

    number: int
    version: str
    source: Source | None
    saved_by: str  # empty for the file
    saved_at: datetime | None


@dataclass(frozen=True, kw_only=True, slots=True)
class SavedPolicy(Saving):
    policy: Policy
    text: str | None  # as it was typed, if it was
