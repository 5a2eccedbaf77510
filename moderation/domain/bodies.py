"""A post as JSON, the same over HTTP, a webhook and the broker."""

import json
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from moderation.domain.posts import MAX_NAME_CHARACTERS, MAX_POST_CHARACTERS, Submission, storable
from moderation.domain.review.cases import MAX_NOTE_CHARACTERS

MAX_METADATA_BYTES = 4096
_DEEPEST_METADATA = 20


def _text(value: Any) -> Any:
    return storable(value) if isinstance(value, str) else value


def _name(value: Any) -> Any:
    """Many platforms' ids are numbers."""
    return str(value) if type(value) is int else _text(value)


def _in_utc(moment: datetime) -> datetime:
    try:
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError:
        raise ValueError("should lie between the years 1 and 9999") from None


def _small(metadata: dict[str, Any]) -> dict[str, Any]:
    """It must come back as it came, in a post and in a page of events."""
    level: list[Any] = [metadata]
    for _ in range(_DEEPEST_METADATA):
        inner = (each.values() if isinstance(each, dict) else each for each in level)
        level = [item for items in inner for item in items if isinstance(item, dict | list)]
    if level:
        raise ValueError(f"should be at most {_DEEPEST_METADATA} levels deep")
    try:
        written = json.dumps(metadata, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
        size = len(written.encode())
    except ValueError:
        raise ValueError("should hold no NaN, infinity or lone surrogate") from None
    if size > MAX_METADATA_BYTES:
        raise ValueError(f"should take at most {MAX_METADATA_BYTES} bytes as JSON")
    return metadata


Text = Annotated[str, Field(max_length=MAX_POST_CHARACTERS), BeforeValidator(_text)]
Note = Annotated[str, Field(max_length=MAX_NOTE_CHARACTERS), BeforeValidator(_text)]
Name = Annotated[str, Field(max_length=MAX_NAME_CHARACTERS), BeforeValidator(_name)]


class Body(BaseModel, frozen=True, extra="forbid"):
    """Unknown keys are refused: a misspelt `external_id` would turn every repeat into a post."""


class NewPost(Body, frozen=True):
    text: Text
    external_id: Name | None = None
    community: Name | None = None
    channel: Name | None = None
    author: Name | None = None
    author_name: Name | None = None
    sent_at: Annotated[datetime, AfterValidator(_in_utc)] | None = None
    metadata: Annotated[dict[str, Any], AfterValidator(_small)] | None = None

    def submission(self) -> Submission:
        return Submission(
            text=self.text,
            external_id=self.external_id or None,
            community=self.community or "",
            channel=self.channel or "",
            author=self.author,
            author_name=self.author_name,
            sent_at=self.sent_at,
            metadata=self.metadata,
        )
