"""What the operator wants done with the detector's scores."""

import hashlib
from contextlib import suppress
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    Field,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from moderation.domain.verdicts import Category

Share = Annotated[float, Field(ge=0, le=1)]
Threshold = Share | Literal["never"]


class Thresholds(BaseModel, frozen=True, extra="forbid"):
    review: Threshold = 0.5
    block: Threshold = 0.95

    @field_validator("review", "block", mode="wrap")
    @classmethod
    def _one_message(cls, value: object, validate: ValidatorFunctionWrapHandler) -> Any:
        # `block = false` would otherwise count as 0, and block every post.
        if not isinstance(value, bool):
            with suppress(ValueError):
                return validate(value)
        raise ValueError('should be a number from 0 to 1, or "never"')

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.review != "never" and self.block != "never" and self.review > self.block:
            raise ValueError(f"review ({self.review}) should be at most block ({self.block})")
        return self


class VoteSettings(BaseModel, frozen=True, extra="forbid"):
    enabled: bool = True
    doubt: Share = 0.3
    word_ratio: float = Field(0.3, gt=0, le=1)
    variants: int = Field(5, ge=1, le=50)
    budget: int = Field(15, ge=1, le=1000)


class Policy(BaseModel, frozen=True, extra="forbid"):
    thresholds: dict[Category, Thresholds] = Field({}, validate_default=True)
    vote: VoteSettings = VoteSettings()

    @field_validator("thresholds", mode="before")
    @classmethod
    def _with_defaults(cls, given: object) -> object:
        """Every category gets thresholds, and swearing is blocked only if the operator says so."""
        if not isinstance(given, dict):
            return given
        complete: dict[Category, object] = {category: {} for category in Category} | given
        if isinstance(profanity := complete[Category.PROFANITY], dict):
            complete[Category.PROFANITY] = {"block": "never", **profanity}
        return complete

    @cached_property
    def version(self) -> str:
        """The same for the same values, however the file spells them."""
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:12]
