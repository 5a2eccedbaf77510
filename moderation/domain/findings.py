"""What is known of a post before anything is decided: what was measured, and what was recalled.

These are tuples because one is made for every post, and a frozen dataclass takes longer to make.
"""

from enum import StrEnum
from typing import NamedTuple

from moderation.domain.verdicts import Language, Span, Verdict


class PollPlan(NamedTuple):
    """All that settles which variants of a text are scored."""

    flagged: bool
    word_ratio: float
    variants: int
    budget: int


class WordPoll(NamedTuple):
    word: str
    start: int
    end: int
    scores: tuple[float, ...]  # of the text with each variant in the word's place
    support: tuple[bool, ...]  # whether the support models flag those texts


class Poll(NamedTuple):
    """The vote's ballots, not yet counted. The most important word comes first."""

    plan: PollPlan
    words: tuple[WordPoll, ...]


class Findings(NamedTuple):
    """No value depends on a threshold. The last two are measured only where a policy needs them."""

    score: float
    scores: dict[str, float]
    language: Language
    oddness: float  # from 0 to 1, where the post looks disguised
    denied_phrases: tuple[str, ...]
    model_version: str
    basis: str  # a hash of the model and the phrases that it was measured with
    restored: str = ""
    disguises: tuple[Span, ...] = ()
    evidence: tuple[Span, ...] = ()
    poll: Poll | None = None

    @property
    def likeliest(self) -> str:
        return max(self.scores, key=self.scores.__getitem__)


class Earlier(StrEnum):
    """What the community's moderators last decided about such a text."""

    REMOVED = "removed"  # a near-copy
    APPROVED = "approved"  # the same text
    UNBLOCKED = "unblocked"  # the same text, which had been blocked
    OWN = "own"  # this very post, in the same words, before an edit


class Recalled(NamedTuple):
    """What bears on a post beside its text. No value depends on the policy."""

    author: str | None = None
    earlier: Earlier | None = None
    exempt: bool = False  # its author is an admin of the platform
    is_name: bool = False  # the text is its author's display name


class Judged(NamedTuple):
    findings: Findings
    recalled: Recalled
    verdict: Verdict
