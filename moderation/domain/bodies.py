"""A post as JSON, the same over HTTP, a webhook and the broker."""

import base64
import json
from datetime import MAXYEAR, MINYEAR, UTC, datetime
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    PlainValidator,
    ValidationError,
    model_validator,
)

from moderation.domain.attachments import Attachment, within_limit
from moderation.domain.posts import MAX_NAME_CHARACTERS, MAX_POST_CHARACTERS, Submission, storable
from moderation.domain.review.cases import MAX_NOTE_CHARACTERS

MAX_METADATA_BYTES = 4096
MAX_ATTACHMENTS = 100
_DEEPEST_METADATA = 20
_URL_SAFE = bytes.maketrans(b"-_", b"+/")


def _text(value: Any) -> Any:
    return storable(value) if isinstance(value, str) else value


def _name(value: Any) -> Any:
    """Many platforms' ids are numbers."""
    return str(value) if type(value) is int else _text(value)


def _in_utc(moment: datetime) -> datetime:
    # Such a year stands for a time that is not set, and can overflow a datetime in another zone.
    if not MINYEAR < moment.year < MAXYEAR:
        raise ValueError(f"should lie between the years {MINYEAR + 1} and {MAXYEAR - 1}")
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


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


def _decoded(value: Any) -> Attachment:
    """In either alphabet, wrapped or not, padded or not, and bare or as a `data:` URL."""
    try:
        encoded = value.partition(";base64,")[2] or value if value.startswith("data:") else value
        bare = encoded.encode().translate(_URL_SAFE, b" \t\r\n=")
        return Attachment.sent(base64.b64decode(bare + b"=" * (-len(bare) % 4), validate=True))
    except (AttributeError, ValueError):
        raise ValueError(
            "should be a picture's file in base64; an address is never fetched"
        ) from None


Encoded = Annotated[Attachment, PlainValidator(_decoded, json_schema_input_type=str)]
Text = Annotated[str, Field(max_length=MAX_POST_CHARACTERS), BeforeValidator(_text)]
Note = Annotated[str, Field(max_length=MAX_NOTE_CHARACTERS), BeforeValidator(_text)]
Name = Annotated[str, Field(max_length=MAX_NAME_CHARACTERS), BeforeValidator(_name)]


class Body(BaseModel, frozen=True, extra="forbid"):
    """Unknown keys are refused: a misspelt `external_id` would turn every repeat into a post."""


class NewAttachment(Body, frozen=True):
    data: Encoded


class WithPictures(Body, frozen=True):
    attachments: Annotated[list[NewAttachment], Field(max_length=MAX_ATTACHMENTS)] | None = None

    def pictures(self) -> tuple[Attachment, ...] | None:
        if self.attachments is None:
            return None
        return within_limit([each.data for each in self.attachments])


class NewPost(WithPictures, frozen=True):
    text: Text = Field("", description="Required, unless the post has attachments")
    external_id: Name | None = None
    community: Name | None = None
    channel: Name | None = None
    author: Name | None = None
    author_name: Name | None = None
    sent_at: Annotated[datetime, AfterValidator(_in_utc)] | None = None
    metadata: Annotated[dict[str, Any], AfterValidator(_small)] | None = None

    @model_validator(mode="after")
    def _has_content(self) -> Self:
        if "text" not in self.model_fields_set and not self.attachments:
            raise required("text")
        return self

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
            has_attachment=bool(self.attachments),
            attachments=self.pictures(),
        )


def required(name: str) -> ValidationError:
    """For a field that only pictures can stand in for, in the words used for any other."""
    return ValidationError.from_exception_data(
        name, [{"type": "missing", "loc": (name,), "input": None}]
    )
