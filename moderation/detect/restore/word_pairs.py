"""How well neighbouring words go together, from counts over the training text.

A small network learns few of a language's set phrases, so counts check its readings.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from moderation.detect.bundle.vocabulary import RESERVED, Ids
from moderation.detect.restore.readings import DELETE, JOIN
from moderation.detect.restore.relations import RELATIONS

_SMOOTHING = 0.5
_SURE = 0.999
_POSSIBLE = 1e-4
_AT_ONCE = 20_000  # readings; it bounds the memory that a long post takes
_WORD_USES, _WORD_AFFINITY = 20, 10
_RIVALS = 3  # the readings of each neighbour that count


class WordPairs:
    def __init__(self, arrays: Mapping[str, NDArray[np.generic]], weight: float) -> None:
        self._pairs = arrays["pairs"].astype(np.int64).cumsum()
        self._pair_counts = arrays["pair_counts"].astype(np.float32)
        self._counts = arrays["word_counts"].astype(np.float32)
        self._total = self._counts.sum()
        self._weight = weight

    def rescore(self, readings: Ids, chances: NDArray[np.float32]) -> None:
        """Move `chances` towards the readings that fit their neighbours' likeliest ones.

        Both have a row a word, and an empty row, sure of KEEP, before and after each text.
        """
        [unsure] = np.nonzero(chances.max(1) < _SURE)
        if not len(unsure):
            return
        at, slots = np.nonzero(chances[unsure] > _POSSIBLE)
        rows = unsure[at]
        [kept] = np.nonzero(chances.argmax(1) != DELETE)

        def rivals(places: NDArray[np.intp]) -> tuple[Ids, NDArray[np.float32]]:
            # A word's many readings share its neighbours, which are ranked only once.
            near, each = np.unique(kept[np.minimum(places, len(kept) - 1)], return_inverse=True)
            best = near[:, None], np.argsort(-chances[near], kind="stable")[:, :_RIVALS]
            return (readings[best] // RELATIONS)[each], chances[best][each]

        def fit(rows: NDArray[np.intp], slots: NDArray[np.intp]) -> NDArray[np.float32]:
            before, before_chances = rivals(kept.searchsorted(rows, "left") - 1)
            # A join takes in the next word, so its neighbour is the one after that.
            after, after_chances = rivals(kept.searchsorted(rows, "right") + (slots == JOIN))
            words = readings[rows, slots, None] // RELATIONS
            # A deleted word fits as well as its two neighbours fit each other.
            first = np.where(slots[:, None] == DELETE, before[:, :1], words)
            fits: NDArray[np.float32] = (self._fit(before, words) * before_chances).sum(1)
            fits *= (self._fit(first, after) * after_chances).sum(1)
            return fits

        parts = (slice(start, start + _AT_ONCE) for start in range(0, len(rows), _AT_ONCE))
        chances[rows, slots] *= np.concatenate([fit(rows[part], slots[part]) for part in parts])
        chances[unsure] /= chances[unsure].sum(1, keepdims=True)

    def affinity(self, first: int, second: int) -> float:
        """How many times as often as chance the training text has one word before the other."""
        [seen] = self._seen(np.array([first], np.int32), np.array([second], np.int32)).tolist()
        return float(seen and seen * self._total / (self._counts[first] * self._counts[second]))

    def are_one_word(self, first: Ids, second: Ids) -> NDArray[np.bool_]:
        """Whether each pair is common, and far more so than chance would make it."""
        seen = self._seen(first, second)
        expected = self._counts[first] * self._counts[second] / self._total
        common: NDArray[np.bool_] = seen >= np.maximum(_WORD_USES, _WORD_AFFINITY * expected)
        return common

    def _seen(self, first: Ids, second: Ids) -> NDArray[np.float32]:
        pairs = first.astype(np.int64) * len(self._counts) + second
        places = self._pairs.searchsorted(pairs).clip(max=len(self._pairs) - 1)
        return np.where(self._pairs[places] == pairs, self._pair_counts[places], 0)

    def _fit(self, first: Ids, second: Ids) -> NDArray[np.float32]:
        """How many times as often as chance a pair is seen, smoothed and damped by the weight."""
        seen = self._seen(first, second)
        expected = self._counts[first] * self._counts[second] / self._total
        fit: NDArray[np.float32] = ((seen + _SMOOTHING) / (expected + _SMOOTHING)) ** self._weight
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
