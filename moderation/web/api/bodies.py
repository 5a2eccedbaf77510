"""What requests carry. Answers are mostly the domain's own values."""

from typing import Any, Self

from pydantic import AliasChoices, BaseModel, Field, model_validator

from moderation.domain.bodies import Body, Name, NewPost, Note, Text, WithPictures, required
from moderation.domain.categories import CategoryName
from moderation.domain.posts import MAX_BATCH_POSTS
from moderation.domain.review.cases import Outcome
from moderation.domain.verdicts import Verdict


class NewPosts(Body, frozen=True):
    posts: list[NewPost] = Field(max_length=MAX_BATCH_POSTS)


class Texts(WithPictures, frozen=True):
    texts: list[Text] = Field(
        [], max_length=MAX_BATCH_POSTS, description="Required, unless there are attachments"
    )
    community: Name | None = None
    channel: Name | None = None
    author: Name | None = None

    @model_validator(mode="after")
    def _has_content(self) -> Self:
        if "texts" not in self.model_fields_set and not self.attachments:
            raise required("texts")
        if self.attachments and len(self.texts) > 1:
            raise ValueError("attachments belong to one post: send them with one text at most")
        return self


class NewDecision(Body, frozen=True):
    decision: Outcome
    note: Note | None = Field(None, validation_alias=AliasChoices("note", "reason"))
    category: CategoryName | None = None
    version: int | None = None


class NewAppeal(Body, frozen=True):
    reason: Note | None = None


class NewReport(NewAppeal, frozen=True):
    reporter: Name | None = None


class Erasure(Body, frozen=True):
    author: Name
    community: Name | None = None
    all_communities: bool = False


class Accepted(BaseModel):
    id: str


class AcceptedBatch(BaseModel):
    ids: list[str]


class Verdicts(BaseModel):
    verdicts: list[Verdict]


class Health(BaseModel):
    status: str
    connections_down: int | None = None


class Problem(BaseModel):
    detail: str


REFUSALS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Problem, "description": "Refused; `detail` says why"},
    503: {"model": Problem, "description": "The database cannot be reached; try again"},
}
