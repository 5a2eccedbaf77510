"""A logistic regression over a window's terms, whose mistakes are not those of the networks.

The networks heed a window's worst phrase, and this adds up every small sign in it. The buckets and
the scaling that are computed here are part of the bundle format.
"""

import zlib
from collections.abc import Sequence
from functools import lru_cache
from operator import itemgetter
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from moderation.detect.bundle.vocabulary import CACHED_WORDS, number_form
from moderation.detect.classify.terms import term_ids
from moderation.detect.runtime import Floats
from moderation.text.words import is_han

BUCKETS = 1 << 20
_EDGE = "\n"  # it stands before and after a window


class LinearClassifier:
    def __init__(self, steps: NDArray[np.int8], step: float, intercept: float) -> None:
        """A bucket's weight is a whole number of steps."""
        self._steps, self._step, self.intercept = steps, step, intercept
        self._view = steps.data  # numpy takes longer to look up so few

    @classmethod
    def rounded(cls, weights: Floats, intercept: float) -> Self:
        step = float(abs(weights).max()) / np.iinfo(np.int8).max or 1
        return cls((weights / step).round().astype(np.int8), step, intercept)

    def save(self, path: Path) -> None:
        np.savez_compressed(path, steps=self._steps, scale=[self._step, self.intercept])

    @property
    def weights(self) -> Floats:
        return self._steps.astype(np.float64) * self._step

    def logit(self, keys: Sequence[str]) -> float:
        """That the window is harmful."""
        buckets, value = features(keys)
        steps: int = sum(itemgetter(*buckets)(self._view))
        return self.intercept + self._step * value * steps


def features(keys: Sequence[str]) -> tuple[list[int], float]:
    """The buckets of a window's terms, and the value of each.

    Each run of three kinds of word is a term too, since an advert's layout outlasts its wording.
    """
    edged = [_EDGE, *keys, _EDGE]
    kinds = list(map(_kind, edged))
    ids = term_ids(edged)
    ids.update(map(zlib.crc32, map(b"".join, zip(kinds, kinds[1:], kinds[2:], strict=False))))
    return [each & (BUCKETS - 1) for each in ids], (len(ids) + 6) ** -0.5


@lru_cache(CACHED_WORDS)
def _kind(key: str) -> bytes:
    """A sign is a kind by itself."""
    if key.isdigit():
        key = "0" * len(number_form(key))
    elif key.isalnum():
        key = "Han" if is_han(key) else "letters" if key.isalpha() else "mixed"
    return f"\t{key}".encode()
