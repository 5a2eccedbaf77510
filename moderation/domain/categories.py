"""What a bundle says of each kind of harm that it assesses. Nothing else lists the categories."""

from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import BaseModel, Field

DEFAULT_REVIEW = 0.5
DEFAULT_BLOCK = 0.95

Share = Annotated[float, Field(ge=0, le=1)]
Threshold = Share | Literal["never"]
CategoryName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,39}$")]


class Bilingual(BaseModel, frozen=True, extra="forbid"):
    en: str
    zh: str


class Traits(BaseModel, frozen=True, extra="forbid"):
    title: Bilingual
    gravity: Share  # how much it matters that a moderator sees such a post soon
    review: Threshold = DEFAULT_REVIEW  # these two hold where the policy gives none
    block: Threshold = DEFAULT_BLOCK
    note: Bilingual | None = None  # how a moderator should respond
    needs_help: bool = False  # the author is at risk: a person looks at once, and none punishes


Categories = Mapping[str, Traits]
