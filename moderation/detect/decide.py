"""Hold scores against the policy's thresholds."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from moderation.detect.runtime import Floats
from moderation.domain.policy import Rules
from moderation.domain.verdicts import Action, Category, Verdict

ACTIONS = list(Action)  # by severity


class ThresholdTable:
    """The thresholds as one array, so that many scores are held against them at once."""

    def __init__(self, rules: Rules) -> None:
        self._bars = np.array(
            [
                [0, *(math.inf if bar == "never" else bar for bar in (each.review, each.block))]
                for each in map(rules.thresholds.__getitem__, Category)
            ]
        )

    def by_category(self, scores: Floats) -> NDArray[np.intp]:
        """For scores of HEADS along the last axis, each category's place in ACTIONS."""
        reached = scores[..., 1:, None] >= self._bars
        places: NDArray[np.intp] = (reached * np.arange(len(ACTIONS))).max(-1)
        return places

    def actions(self, verdict: Verdict) -> dict[Category, Action]:
        places = self.by_category(np.array([verdict.score, *verdict.scores.values()]))
        return {category: ACTIONS[place] for category, place in zip(Category, places, strict=True)}

    def severity(self, scores: Floats) -> NDArray[np.intp]:
        severities: NDArray[np.intp] = self.by_category(scores).max(-1)
        return severities

    def reasons(self, scores: Sequence[float]) -> Iterator[str]:
        severities = self.by_category(np.array(scores))
        for name, score, bars, at in zip(Category, scores[1:], self._bars, severities, strict=True):
            if at:
                yield f"{name} scores {score:.2f}; {ACTIONS[at]} starts at {bars[at]:g}"
