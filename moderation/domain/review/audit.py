"""What the audit log records. It holds no post's text."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Self

from moderation.domain.posts import StoredRevision


class Event(StrEnum):
    APPROVE = "approve"
    REMOVE = "remove"
    UNDO = "undo"
    ESCALATE = "escalate"
    NOTE = "note"
    REPORT = "report"
    APPEAL = "appeal"
    ERASE = "erase"
    POLICY = "policy"
    SHADOW = "shadow"
    END_SHADOW = "end-shadow"
    PROMOTE = "promote"
    ROLLBACK = "rollback"
    INVITE = "invite"
    CREATE = "create"
    REVOKE = "revoke"
    SIGN_IN = "sign-in"


@dataclass(frozen=True, kw_only=True, slots=True)
class Entry:
    at: datetime
    actor: str  # empty for the command line and the configuration file
    event: Event
    detail: str = ""
    community: str | None = None
    post_id: str | None = None
    revision_id: int | None = None

    @classmethod
    def about(
        cls, post: StoredRevision, at: datetime, actor: str, event: Event, detail: str = ""
    ) -> Self:
        return cls(
            at=at,
            actor=actor,
            event=event,
            detail=detail,
            community=post.community,
            post_id=post.post_id,
            revision_id=post.id,
        )
