"""What requests carry. Answers are mostly the domain's own values."""

from typing import Any

from pydantic import AliasChoices, BaseModel, Field

from moderation.domain.bodies import Body, Name, NewPost, Note, Text
from moderation.domain.categories import CategoryName
from moderation.domain.posts import (
    MAX_BATCH_POSTS,
)
from moderation.domain.review.cases import Outcome
from moderation.domain.verdicts import Verdict


class NewPosts(Body, frozen=True):
    posts: list[NewPost] = Field(max_length=MAX_BATCH_POSTS)


class Texts(Body, frozen=True):
    texts: list[Text] = Field(max_length=MAX_BATCH_POSTS)
    community: Name | None = None
    channel: Name | None = None
    author: Name | None = None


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
