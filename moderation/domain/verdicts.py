"""What the detector concludes about one text."""

from dataclasses import dataclass
from enum import StrEnum


class Category(StrEnum):
    ABUSE = "abuse"
    HATE = "hate"
    THREAT = "threat"
    PROFANITY = "profanity"
    SEXUAL = "sexual"
    SPAM = "spam"
    GAMBLING = "gambling"


# How much it matters that a moderator sees such a post soon.
_GRAVITY = {
    Category.THREAT: 1.0,
    Category.HATE: 0.9,
    Category.ABUSE: 0.8,
    Category.SEXUAL: 0.8,
    Category.SPAM: 0.7,
    Category.GAMBLING: 0.7,
    Category.PROFANITY: 0.3,
}


class Action(StrEnum):
    ALLOW = "allow"
    REVIEW = "review"
    BLOCK = "block"


class Language(StrEnum):
    CHINESE = "zh"
    ENGLISH = "en"
    MIXED = "mixed"
    OTHER = "other"
    NONE = "none"


class Precedent(StrEnum):
    """What the community's moderators have decided before."""

    APPROVED = "approved"  # the same text
    REMOVED = "removed"  # a near-copy


class SpanKind(StrEnum):
    EVIDENCE = "evidence"
    DISGUISE = "disguise"


@dataclass(frozen=True, kw_only=True, slots=True)
class Span:
    """A stretch of the original text, in code points; `end` is exclusive."""

    start: int
    end: int
    kind: SpanKind


@dataclass(frozen=True, kw_only=True, slots=True)
class WordVote:
    """How many labels of one word's variants differed from the label of the text."""

    word: str
    start: int
    end: int
    dissent: int
    total: int


@dataclass(frozen=True, kw_only=True, slots=True)
class Verdict:
    action: Action
    score: float
    scores: dict[str, float]
    restored: str
    language: Language
    vote_ratio: float | None
    adversarial: bool
    votes: tuple[WordVote, ...]
    denied_phrases: tuple[str, ...]
    reasons: tuple[str, ...]
    spans: tuple[Span, ...]
    model_version: str
    policy_version: str
    precedent: Precedent | None = None  # only a stored post can have one

    @property
    def flagged(self) -> bool:
        return self.action is not Action.ALLOW

    @property
    def category(self) -> Category:
        return Category(max(self.scores, key=self.scores.__getitem__))

    @property
    def severity(self) -> float:
        return max(self.scores[category] * gravity for category, gravity in _GRAVITY.items())

    @property
    def evasive(self) -> bool:
        """Whether the post looks like an attempt to slip past."""
        disguised = any(span.kind is SpanKind.DISGUISE for span in self.spans)
        return self.adversarial or (self.flagged and disguised)

    @property
    def needs_review(self) -> bool:
        return self.action is Action.REVIEW or self.adversarial
