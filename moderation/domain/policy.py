"""What the operator wants done with the detector's scores."""

import hashlib
import json
import zlib
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cached_property
from typing import Annotated, Any, NamedTuple, Self

from pydantic import (
    BaseModel,
    Field,
    StringConstraints,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from moderation.domain.categories import Share, Threshold
from moderation.domain.messages import Message, about

BACKTEST_DAYS = 30
MOST_DAYS = 3650

Phrase = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
# Many platforms' ids are numbers.
Author = Annotated[str, Field(coerce_numbers_to_str=True)]


class Thresholds(BaseModel, frozen=True, extra="forbid"):
    """What is left out is inherited, in the end from the bundle."""

    review: Threshold | None = None
    block: Threshold | None = None
    optional: bool | None = None  # only some of the operator's own bundles have the category

    @field_validator("review", "block", mode="wrap")
    @classmethod
    def _one_message(cls, value: object, validate: ValidatorFunctionWrapHandler) -> Any:
        # `block = false` would otherwise count as 0, and block every post.
        if not isinstance(value, bool):
            with suppress(ValueError):
                return validate(value)
        raise ValueError(Message('should be a number from 0 to 1, or "never"'))

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        review, block = self.review, self.block
        if isinstance(review, float) and isinstance(block, float) and review > block:
            raise ValueError(
                Message(
                    "review (%(review)s) should be at most block (%(block)s)",
                    review=review,
                    block=block,
                )
            )
        return self


class _Lists(BaseModel, frozen=True, extra="forbid"):
    allowed_phrases: tuple[Phrase, ...] = ()
    denied_phrases: tuple[Phrase, ...] = ()
    exempt_authors: tuple[Author, ...] = ()


class Override(_Lists, frozen=True):
    """What differs in a channel or a community. Its lists add to those above it."""

    thresholds: dict[str, Thresholds] = {}
    sample: Share | None = None


class Community(Override, frozen=True):
    channels: dict[str, Override] = {}


class LocalPolicy(_Lists, frozen=True):
    """What holds in one place."""

    thresholds: dict[str, Thresholds] = {}
    sample: Share = 0.0

    @cached_property
    def exempt(self) -> frozenset[str]:
        return frozenset(self.exempt_authors)

    def samples(self, post_id: str, author: str | None) -> bool:
        """The draw goes by the post's id, so that a backtest can repeat it."""
        return zlib.crc32(post_id.encode()) < self.sample * 2**32 and author not in self.exempt

    def overridden(self, by: Override, name: str) -> "LocalPolicy":
        thresholds = dict(self.thresholds)
        for category, changed in by.thresholds.items():
            values = thresholds.get(category, changed).model_dump(exclude_none=True)
            values |= changed.model_dump(exclude_none=True)
            try:
                thresholds[category] = Thresholds(**values)
            except ValueError:
                said = Message(
                    "with what it inherits, review (%(review)s) is above block (%(block)s)",
                    **values,
                )
                raise ValueError(about(f"{name}.thresholds.{category}", said)) from None
        return LocalPolicy(
            thresholds=thresholds,
            sample=self.sample if by.sample is None else by.sample,
            **{key: getattr(self, key) + getattr(by, key) for key in _Lists.model_fields},
        )


class DisguiseOdds(BaseModel, frozen=True, extra="forbid"):
    en: float = Field(8.0, ge=1, le=1000)
    zh: float = Field(4.0, ge=1, le=1000)  # an honest slip of the keyboard looks like a disguise


class VoteSettings(BaseModel, frozen=True, extra="forbid"):
    enabled: bool = True
    doubt: Share = 0.45
    disguise_odds: DisguiseOdds = DisguiseOdds()
    word_ratio: float = Field(0.3, gt=0, le=1)
    variants: int = Field(5, ge=1, le=50)
    budget: int = Field(15, ge=1, le=1000)


class Strikes(BaseModel, frozen=True, extra="forbid"):
    expire_days: float = Field(30.0, gt=0, le=MOST_DAYS)
    mute_at: int = Field(3, ge=1)
    mute_minutes: tuple[Annotated[int, Field(ge=1, le=525_600)], ...] = (10, 60, 1440)

    def counted_since(self, now: datetime) -> datetime:
        return now - timedelta(days=self.expire_days)

    def muted_until(self, strikes: int, latest: datetime, now: datetime) -> datetime | None:
        """Each strike from `mute_at` on brings the next length, and then the last one again."""
        lengths: Sequence[int] = self.mute_minutes[: max(0, strikes - self.mute_at + 1)]
        until = latest + timedelta(minutes=lengths[-1]) if lengths else now
        return until if until > now else None


class Place(NamedTuple):
    """A community and channel as far as the policy names them."""

    community: str | None = None
    channel: str | None = None


class Policy(LocalPolicy, frozen=True):
    vote: VoteSettings = VoteSettings()
    strikes: Strikes = Strikes()
    communities: dict[str, Community] = {}

    @model_validator(mode="after")
    def _overrides_fit(self) -> Self:
        self.local  # noqa: B018 - working them out refuses those that do not
        return self

    @cached_property
    def local(self) -> dict[Place, LocalPolicy]:
        found = {Place(): self.overridden(Override(), "")}
        for name, community in self.communities.items():
            key = f"communities.{name}"
            found[Place(name)] = shared = self.overridden(community, key)
            for channel, own in community.channels.items():
                found[Place(name, channel)] = shared.overridden(own, f"{key}.channels.{channel}")
        return found

    def place(self, community: str, channel: str) -> Place:
        if community not in self.communities:
            return Place()
        return Place(
            community, channel if channel in self.communities[community].channels else None
        )

    def at(self, community: str, channel: str) -> LocalPolicy:
        return self.local[self.place(community, channel)]

    @cached_property
    def version(self) -> str:
        """The same for the same values, however the file spells or orders them."""
        return digest(self.model_dump(mode="json", exclude_none=True))


def digest(values: object) -> str:
    """A short hash of JSON values, whatever the order of their keys and their lists of names."""
    return hashlib.sha256(json.dumps(_in_order(values)).encode()).hexdigest()[:12]


def _in_order(value: object) -> object:
    if isinstance(value, dict):
        return {key: _in_order(value[key]) for key in sorted(value)}
    if isinstance(value, list | tuple) and all(isinstance(each, str) for each in value):
        return sorted(set(value))
    return value
