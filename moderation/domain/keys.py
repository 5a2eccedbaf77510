"""Who is calling the API."""

from dataclasses import dataclass
from enum import StrEnum


class Role(StrEnum):
    PLATFORM = "platform"
    MODERATOR = "moderator"
    ADMIN = "admin"


@dataclass(frozen=True, kw_only=True, slots=True)
class Caller:
    key_id: int
    name: str
    role: Role
