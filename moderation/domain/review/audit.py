"""What the audit log records. It holds no post's text."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any, Self, TypedDict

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
    CANCEL_INVITATION = "cancel-invitation"
    CREATE = "create"
    CHANGE_ACCESS = "change-access"
    REVOKE = "revoke"
    SIGN_IN = "sign-in"
    RESET_PASSWORD = "reset-password"
    CHANGE_PASSWORD = "change-password"


class Facts(TypedDict, total=False):
    """Codes, which are put into words only where they are shown."""

    category: str
    kind: str  # a key or a user
    role: str
    communities: list[str]
    texts: int  # that were erased


@dataclass(frozen=True, kw_only=True, slots=True)
class Entry:
    at: datetime
    actor: str  # empty for the command line and the configuration file
    event: Event
    detail: str = ""  # a name or a version, the same in every language
    facts: Facts = field(default_factory=Facts)
    note: str = ""  # it may quote the post, so it is kept where an erasure can reach it
    community: str | None = None
    post_id: str | None = None
    revision_id: int | None = None

    @classmethod
    def about(
        cls, post: StoredRevision, at: datetime, actor: str, event: Event, **more: Any
    ) -> Self:
        return cls(
            at=at,
            actor=actor,
            event=event,
            community=post.community,
            post_id=post.post_id,
            revision_id=post.id,
            **more,
        )


@dataclass(frozen=True, kw_only=True)
class AuditFilters:
    actor: str | None = None
    event: Event | None = None
    community: str | None = None
    post_id: str | None = None
