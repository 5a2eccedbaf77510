"""Find the lowest review threshold that keeps to a false-flag rate or a review budget."""

import json
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from moderation.detect.decide import ACTIONS, ThresholdTable
from moderation.detect.runtime import Floats
from moderation.domain.policy import Place, Policy, Threshold, Thresholds
from moderation.domain.review.cases import Outcome
from moderation.domain.verdicts import Action, Category

_BARS = [hundredths / 100 for hundredths in range(5, 101)]


class Goal(NamedTuple):
    false_flags: float | None = None  # the share of harmless posts
    reviews_a_day: float | None = None


class Outlook(NamedTuple):
    """Stored posts of one place."""

    place: Place
    scores: Floats
    floors: NDArray[np.intp]  # the least severity, whatever the thresholds
    outcomes: NDArray[np.object_]
    exempt: int  # how many more there were


@dataclass(frozen=True, kw_only=True)
class Suggestion:
    review: dict[Category, Threshold]
    false_flags: float
    reviews_a_day: float
    reached: bool  # False if blocks, phrases, the vote or overrides alone go past the goal

    def as_toml(self) -> str:
        lines = (f"{name}.review = {json.dumps(bar)}" for name, bar in self.review.items())
        return "\n".join(["[policy.thresholds]", *lines])


def suggest(posts: Sequence[Outlook], policy: Policy, goal: Goal, days: float) -> Suggestion | None:
    """One bar for every category, since their scores are on one scale. Overrides stay."""
    if goal == Goal() or not posts:
        return None
    # Where no moderator has decided, the score stands for the chance of harm.
    harmless = [
        np.where(p.outcomes.astype(bool), p.outcomes == Outcome.APPROVE, 1 - p.scores[:, 0])
        for p in posts
    ]
    all_harmless = sum(each.sum() for each in harmless) + sum(p.exempt for p in posts)

    @cache
    def with_bar(bar: float) -> Suggestion | None:
        thresholds = {name: _moved(each, bar) for name, each in policy.thresholds.items()}
        try:
            moved = Policy(**policy.model_dump(exclude={"thresholds"}), thresholds=thresholds)
        except ValueError:
            return None  # an override blocks from below this bar
        flagged = reviews = 0.0
        bars = {place: ThresholdTable(rules) for place, rules in moved.rules.items()}
        for part, weights in zip(posts, harmless, strict=True):
            severities = np.maximum(bars[part.place].severity(part.scores), part.floors)
            flagged += weights[severities > 0].sum()
            reviews += (severities == ACTIONS.index(Action.REVIEW)).sum()
        found = (float(flagged / max(all_harmless, 1)), float(reviews / days))
        return Suggestion(
            review={name: each.review for name, each in thresholds.items()},
            false_flags=round(found[0], 4),
            reviews_a_day=round(found[1], 1),
            reached=all(most is None or got <= most for got, most in zip(found, goal, strict=True)),
        )

    def high_enough(bar: float) -> bool:
        return (found := with_bar(bar)) is None or found.reached

    at = min(bisect_left(_BARS, True, key=high_enough), len(_BARS) - 1)
    return with_bar(_BARS[at]) or with_bar(_BARS[max(at - 1, 0)])


def _moved(thresholds: Thresholds, bar: float) -> Thresholds:
    if thresholds.review == "never":
        return thresholds
    block = thresholds.block
    return Thresholds(review=bar if block == "never" else min(bar, block), block=block)
