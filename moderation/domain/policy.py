"""What the operator wants done with the detector's scores."""

# ruff: noqa: RUF012 - it cannot see that a `Section` is a model, which copies its defaults

import hashlib
import json
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import Annotated, Any, NamedTuple, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    Field,
    JsonValue,
    StringConstraints,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from moderation.domain.categories import Share, Threshold
from moderation.domain.messages import Message, about
from moderation.domain.rules.built_in import BUILT_IN, BuiltIn, BuiltIns
from moderation.domain.rules.own import LIST_FILES, LISTS, Rule, RuleAction
from moderation.domain.validation import Section, describe_errors
from moderation.domain.verdicts import DENIED_PHRASE, NEAR_COPY

BACKTEST_DAYS = 30
MOST_DAYS = 3650

Phrase = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
# Many platforms' ids are numbers.
Author = Annotated[str, Field(coerce_numbers_to_str=True)]
RuleName = Annotated[str, Field(pattern=r"^[\w-]{1,40}$")]
ListFiles = dict[str, dict[str, tuple[str, ...]]]  # entries, by a key of LIST_FILES and a file

ALLOWED = "allowed-phrase"  # the name that `allowed_phrases` go by among the rules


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


def _given(values: dict[str, JsonValue]) -> dict[str, JsonValue]:
    """JSON has a null, and TOML has none."""
    return {key: value for key, value in values.items() if value is not None}


class Override(Section, frozen=True):
    """What differs in a channel or a community. Its lists add to those above it."""

    allowed_phrases: tuple[Phrase, ...] = ()
    denied_phrases: tuple[Phrase, ...] = ()
    exempt_authors: tuple[Author, ...] = ()
    thresholds: dict[str, Thresholds] = {}
    sample: Share | None = None
    # As written, since a rule may give only the keys in which it differs from the inherited one.
    rules: dict[RuleName, Annotated[dict[str, JsonValue], AfterValidator(_given)]] = {}


class Community(Override, frozen=True):
    channels: dict[str, Override] = {}


@dataclass(frozen=True, kw_only=True)
class LocalPolicy:
    """What holds in one place."""

    list_files: ListFiles
    allowed_phrases: tuple[str, ...] = ()
    denied_phrases: tuple[str, ...] = ()
    exempt: frozenset[str] = frozenset()
    thresholds: dict[str, Thresholds] = field(default_factory=dict)
    sample: float = 0.0
    rules: dict[str, Rule | BuiltIn] = field(default_factory=dict)
    files: tuple[tuple[str, str, str], ...] = ()  # a rule, its key, and the file; inherited too

    @cached_property
    def built_in(self) -> BuiltIns:
        return BuiltIns.model_validate({n: r for n, r in self.rules.items() if n in BUILT_IN})

    @cached_property
    def own(self) -> dict[str, Rule]:
        """The admin's rules that are on."""
        return {n: r for n, r in self.rules.items() if isinstance(r, Rule) and r.enabled}

    @cached_property
    def listed(self) -> dict[str, Rule]:
        """Every list that posts are matched against, with the entries of its file."""
        found = {
            DENIED_PHRASE: Rule.model_construct(phrases=self.denied_phrases),
            ALLOWED: Rule.model_construct(phrases=self.allowed_phrases, action=RuleAction.ALLOW),
        }
        for name, rule in self.own.items():
            whole: dict[str, tuple[str, ...]] = {}
            for _, kind, file in (each for each in self.files if each[0] == name):
                key, entries = LIST_FILES[kind][0], self.list_files.get(kind, {}).get(file, ())
                whole[key] = whole.get(key, getattr(rule, key)) + entries
            found[name] = rule.model_copy(update=whole) if whole else rule
        return {n: r for n, r in found.items() if r.phrases or r.patterns or r.domains}

    def samples(self, post_id: str, author: str | None) -> bool:
        """The draw goes by the post's id, so that a backtest can repeat it."""
        return zlib.crc32(post_id.encode()) < self.sample * 2**32 and author not in self.exempt

    def overridden(self, by: Override, prefix: str) -> "LocalPolicy":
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
                raise ValueError(about(f"{prefix}thresholds.{category}", said)) from None
        rules = {
            name: _rule(name, self.rules.get(name), given, f"{prefix}rules.{name}")
            for name, given in by.rules.items()
        }
        files = [
            (name, kind, file)
            for name, rule in rules.items()
            for kind in LIST_FILES
            if (file := getattr(rule, kind, None))
        ]
        return LocalPolicy(
            files=tuple(dict.fromkeys([*self.files, *files])),
            list_files=self.list_files,
            allowed_phrases=self.allowed_phrases + by.allowed_phrases,
            denied_phrases=self.denied_phrases + by.denied_phrases,
            exempt=self.exempt.union(by.exempt_authors),
            thresholds=thresholds,
            sample=self.sample if by.sample is None else by.sample,
            rules=self.rules | rules,
        )


def _rule(
    name: str, inherited: Rule | BuiltIn | None, given: Mapping[str, Any], key: str
) -> Rule | BuiltIn:
    if name in (DENIED_PHRASE, ALLOWED, NEAR_COPY):
        raise ValueError(about(key, Message("that name is taken; choose another")))
    model: type[Rule | BuiltIn] = BUILT_IN.get(name, Rule)
    values = inherited.model_dump(exclude_unset=True) if inherited else {}
    added = {n: [*values.get(n, ()), *given[n]] for n in LISTS if isinstance(given.get(n), list)}
    try:
        return model.model_validate({**values, **given, **added})
    except ValidationError as error:
        raise ValueError(about(key, describe_errors(error.errors(), model))) from None


class DisguiseOdds(Section, frozen=True):
    """They are low, since an honest slip of the keyboard looks like a disguise."""

    en: float = Field(1.5, ge=1, le=1000)
    zh: float = Field(1.5, ge=1, le=1000)


class VoteSettings(Section, frozen=True):
    enabled: bool = True
    doubt: Share = 0.45
    disguise_odds: DisguiseOdds = DisguiseOdds()
    word_ratio: float = Field(0.3, gt=0, le=1)
    variants: int = Field(5, ge=1, le=50)
    budget: int = Field(15, ge=1, le=1000)


class Strikes(Section, frozen=True):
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


class Policy(Override, frozen=True):
    sample: Share = 0.0
    vote: VoteSettings = VoteSettings()
    strikes: Strikes = Strikes()
    communities: dict[str, Community] = {}
    # Filled in when the files are read. It travels with the policy, so one process can read them.
    list_files: ListFiles = Field({}, repr=False)

    @model_validator(mode="after")
    def _overrides_fit(self) -> Self:
        self.local  # noqa: B018 - working them out refuses those that do not
        return self

    @cached_property
    def local(self) -> dict[Place, LocalPolicy]:
        found = {Place(): LocalPolicy(list_files=self.list_files).overridden(self, "")}
        for name, community in self.communities.items():
            key = f"communities.{name}."
            found[Place(name)] = shared = found[Place()].overridden(community, key)
            for channel, own in community.channels.items():
                found[Place(name, channel)] = shared.overridden(own, f"{key}channels.{channel}.")
        return found

    @property
    def files_named(self) -> set[tuple[str, str]]:
        """Each list file, after the key that names it."""
        return {
            (key, file)
            for local in self.local.values()
            for rule, key, file in local.files
            if rule in local.own
        }

    def written(self) -> dict[str, Any]:
        """The values that its author gave, without the defaults."""
        return self.model_dump(
            mode="json", exclude_unset=True, exclude_none=True, exclude={"list_files"}
        )

    def with_lists(self, list_files: ListFiles) -> "Policy":
        return Policy(**self.written(), list_files=list_files)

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
