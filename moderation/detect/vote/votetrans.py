"""VoteTRANS (Nguyen-Son et al., 2023): a crafted text loses its label when one word is varied."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from moderation.domain.findings import PollPlan
from moderation.domain.policy import VoteSettings

# Texts in, hard labels out.
Voter = Callable[[list[list[str]]], Sequence[Hashable]]


class Tally(NamedTuple):
    place: int
    dissent: int
    total: int
    overturns: bool  # another label won, or tied with the text's own


def vote(
    words: Sequence[str],
    label: Hashable,
    *,
    importance: Sequence[float],
    variants: Callable[[int], Sequence[Sequence[str]]],
    voters: Sequence[Voter],
    settings: VoteSettings,
) -> list[Tally]:
    """The tally at each word tried; the text is adversarial if the last one overturns `label`.

    The first voter is the target model and any others support it.
    """
    proposed = proposals(words, importance, variants, len(voters), settings)
    return count(
        label,
        ((place, [each for voter in voters for each in voter(texts)]) for place, texts in proposed),
    )


def proposals(
    words: Sequence[str],
    importance: Sequence[float],
    variants: Callable[[int], Sequence[Sequence[str]]],
    voters: int,
    limits: VoteSettings | PollPlan,
) -> Iterator[tuple[int, list[list[str]]]]:
    """The places to vote on, most important first, each with the texts that vary its word.

    `variants` gives the words that may replace the one at a place. Unlike the paper's, this vote
    has a budget of predictions.
    """
    ranked = sorted(range(len(words)), key=lambda place: -importance[place])
    affordable = limits.budget // voters
    for place in ranked[: math.ceil(round(limits.word_ratio * len(words), 9))]:
        if not affordable:
            return
        if replacements := variants(place)[: min(limits.variants, affordable)]:
            affordable -= len(replacements)
            yield place, [[*words[:place], *other, *words[place + 1 :]] for other in replacements]


def count(label: Hashable, polled: Iterable[tuple[int, Sequence[Hashable]]]) -> list[Tally]:
    """It stops at the first word whose ballots overturn `label`."""
    tallies: list[Tally] = []
    for place, ballots in polled:
        others = [ballot for ballot in ballots if ballot != label]
        overturns = max(map(others.count, others), default=0) >= len(ballots) - len(others)
        tallies.append(Tally(place, len(others), len(ballots), overturns))
        if overturns:
            break
    return tallies
