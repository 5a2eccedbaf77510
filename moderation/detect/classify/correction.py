"""What adaptation adds to a bundle: a linear correction to the networks' calibrated logits.

The scaling that is computed here is part of the bundle format.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from moderation.detect.classify.terms import term_ids, word_terms
from moderation.detect.runtime import Floats
from moderation.domain.verdicts import Language

_LOGIT_SCALE = 4


class Correction:
    """Each array of weights has a last axis of the manifest's heads."""

    def __init__(self, ids: NDArray[np.uint32], by_term: Floats, by_logit: Floats) -> None:
        self.ids = ids
        # Two rows for each of `ids`: one is scaled by the term's value, and one counts in full.
        self.by_term = by_term
        self.by_logit = by_logit  # a row for each of `logit_features`
        self._rows = {term: row for row, term in enumerate(ids.tolist())}
        self._harm = dict(zip(ids.tolist(), by_term[:, :, 0].sum(1).tolist(), strict=True))

    def shift(
        self, keys: Sequence[str], language: Language, logits: Floats
    ) -> tuple[Floats, list[float]]:
        """What to add to a window's logits, and how telling each word has been found."""
        ids, value = terms(keys)
        scaled, full = self.by_term[[self._rows[term] for term in ids if term in self._rows]].sum(0)
        shift = value * scaled + full + logit_features(language, logits) @ self.by_logit
        harm = self._harm.get
        return shift, [sum(harm(term, 0.0) for term in word_terms(key)) for key in keys]


def terms(keys: Sequence[str]) -> tuple[list[int], float]:
    """The ids of a window's terms, and the value of each.

    The value falls faster than a unit vector's would. Otherwise the small weights of everyday
    words add up in long posts, on subjects that the operator's rows say nothing about.
    """
    ids = sorted(term_ids(keys))
    return ids, 4.5 / (len(ids) + 3)


def logit_features(language: Language, logits: Floats) -> Floats:
    """A constant and the logits, apart for each language, so that one teaches the other nothing."""
    features = np.zeros((2, 1 + len(logits)))
    own = features[int(language is Language.CHINESE)]
    own[0], own[1:] = 1, logits / _LOGIT_SCALE
    return features.ravel()
