"""VoteTRANS (Nguyen-Son et al., 2023): a crafted text loses its label when one word is varied."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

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

    `variants` gives the words that may replace the one at a place. The first voter is the target
    model and any others support it. Unlike the paper's, this vote has a budget of predictions.
    """
    ranked = sorted(range(len(words)), key=lambda place: -importance[place])
    tallies: list[Tally] = []
    affordable = settings.budget // len(voters)
    for place in ranked[: math.ceil(round(settings.word_ratio * len(words), 9))]:
        replacements = variants(place)[: min(settings.variants, affordable)]
        if not replacements:
            continue
        affordable -= len(replacements)
        texts = [[*words[:place], *other, *words[place + 1 :]] for other in replacements]
        ballots = [ballot for voter in voters for ballot in voter(texts)]
        others = [ballot for ballot in ballots if ballot != label]
        overturns = max(map(others.count, others), default=0) >= len(ballots) - len(others)
        tallies.append(Tally(place, len(others), len(ballots), overturns))
        if overturns or not affordable:
            break
    return tallies
