"""How well neighbouring words go together, from counts over the training text.

A small network learns few of a language's set phrases, so counts check its readings.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from moderation.detect.links import LINKS
from moderation.detect.readings import DELETE, JOIN
from moderation.detect.vocabulary import PADDING, RESERVED, Ids

_SMOOTHING = 0.5
_SURE = 0.995


class WordPairs:
    def __init__(self, arrays: Mapping[str, NDArray[np.generic]], weight: float) -> None:
        self._pairs = arrays["pairs"].astype(np.int64).cumsum()
        self._pair_counts = arrays["pair_counts"].astype(np.float32)
        self._counts = arrays["word_counts"].astype(np.float32)
        self._total = self._counts.sum()
        self._weight = weight

    def rescore(self, readings: Ids, chances: NDArray[np.float32]) -> NDArray[np.float32]:
        """One text's chances, moved towards the readings that fit their likeliest neighbours."""
        [unsure] = np.nonzero(chances.max(1) < _SURE)
        if not len(unsure):
            return chances
        words = readings // LINKS
        likeliest = words[np.arange(len(words)), chances.argmax(1)]
        [kept] = np.nonzero(likeliest != PADDING)
        edged = np.concatenate([[PADDING], likeliest[kept], [PADDING, PADDING]])
        before = edged[kept.searchsorted(unsure, "left"), None]
        following = kept.searchsorted(unsure, "right") + 1
        after = edged[following, None]
        fit_before, fit_after = self._fit(before, words[unsure]), self._fit(words[unsure], after)
        # A join takes in the next word, so its neighbour is the one after that.
        fit_after[:, JOIN] = self._fit(words[unsure, JOIN], edged[following + 1])
        fit = fit_before + fit_after
        fit[:, DELETE] = self._fit(before, after)[:, 0]
        moved = chances[unsure] * np.exp(self._weight * fit)
        rescored = chances.copy()
        rescored[unsure] = moved / moved.sum(1, keepdims=True)
        return rescored

    def _fit(self, first: NDArray[np.integer], second: NDArray[np.integer]) -> NDArray[np.float32]:
        """Smoothed pointwise mutual information, which is 0 for a word without counts."""
        pairs = first.astype(np.int64) * len(self._counts) + second
        places = self._pairs.searchsorted(pairs).clip(max=len(self._pairs) - 1)
        seen = np.where(self._pairs[places] == pairs, self._pair_counts[places], 0)
        expected = self._counts[first] * self._counts[second] / self._total
        fit: NDArray[np.float32] = np.log((seen + _SMOOTHING) / (expected + _SMOOTHING))
        return fit


def count_pairs(ids: NDArray[np.int64], words: int) -> dict[str, NDArray[np.generic]]:
    """The arrays that `WordPairs` loads, from texts' word ids with PADDING between texts."""
    known = ids >= RESERVED
    pairs, counts = np.unique(
        (ids[:-1] * words + ids[1:])[known[:-1] & known[1:]], return_counts=True
    )
    return {
        "pairs": np.diff(pairs, prepend=0).astype(np.uint32),  # gaps compress well
        "pair_counts": counts.astype(np.uint32),
        "word_counts": np.bincount(ids[known], minlength=words),
    }
