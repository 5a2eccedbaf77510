"""A post as JSON, the same over HTTP, a webhook and the broker."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field

from moderation.domain.posts import MAX_NAME_CHARACTERS, MAX_POST_CHARACTERS, Submission, storable
from moderation.domain.review.cases import MAX_NOTE_CHARACTERS


def _text(value: Any) -> Any:
    return storable(value) if isinstance(value, str) else value


def _name(value: Any) -> Any:
    """Many platforms' ids are numbers."""
    return str(value) if type(value) is int else _text(value)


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

    def submission(self) -> Submission:
        return Submission(
            text=self.text,
            external_id=self.external_id or None,
            community=self.community or "",
            channel=self.channel or "",
            author=self.author,
        )
