"""Fit a correction: logistic regression on top of the networks' logits, held back by replay."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from moderation.detect.classify.classifier import Assessment
from moderation.detect.classify.correction import Correction, logit_features, terms
from moderation.detect.runtime import Floats, sigmoid
from moderation.lab.logistic import best_change

_RIDGE = 0.01
_REPLAY = 2.0  # the replayed posts' weight together, against that of the labelled ones
# A term is decisive if the model is far wrong on the rows that hold it, as it is on new slang.
# Only such a term counts in full however long the post is.
_DECISIVE_ROWS, _DECISIVE_ERROR = 5, 0.75


def fit(
    taught: Sequence[Assessment],
    targets: Floats,
    replayed: Sequence[Assessment],
    earlier: Correction | None,
) -> Correction:
    """`targets` has a column for each head, with NaN where a label is unknown.

    Any change to a replayed post's logits costs its square, so the weight goes to what is peculiar
    to the operator's posts. An earlier correction is the start, and is kept in the result.
    """
    ids = np.unique([term for window in taught for term in terms(window.keys)[0]])
    ids = np.union1d(ids, earlier.ids if earlier else ids).astype(np.uint32)
    features, anchors = _features(taught, ids), _features(replayed, ids)
    weights = np.zeros((features.shape[1], targets.shape[1]))
    by_term, by_logit = np.split(weights, [2 * len(ids)])  # views
    by_term = by_term.reshape(len(ids), 2, targets.shape[1])
    if earlier:
        by_term[ids.searchsorted(earlier.ids)], by_logit[:] = earlier.by_term, earlier.by_logit
    logits = np.array([window.logits for window in taught]) + features @ weights
    for head, labels in enumerate(targets.T):
        if (known := ~np.isnan(labels)).any():
            own, start = features[known], logits[known, head]
            free = _free(own, sigmoid(start) - labels[known], len(ids))
            weights[free, head] += _step(own[:, free], start, labels[known], anchors[:, free])
    return Correction(ids, by_term, by_logit)


def _features(windows: Sequence[Assessment], ids: NDArray[np.uint32]) -> sparse.csr_array:
    """A row a window: two columns for each of `ids`, and then the logits' features."""
    found, values = zip(*(terms(window.keys) for window in windows), strict=True)
    rows = np.repeat(np.arange(len(windows)), list(map(len, found)))
    flat = np.fromiter(chain.from_iterable(found), np.uint32)
    known = np.isin(flat, ids)
    rows, columns = rows[known], ids.searchsorted(flat[known])
    shape = len(windows), 2 * len(ids)
    scaled = sparse.coo_array((np.take(values, rows), (rows, 2 * columns)), shape)
    full = sparse.coo_array((np.ones(len(rows)), (rows, 2 * columns + 1)), shape)
    by_logit = np.array([logit_features(window.language, window.logits) for window in windows])
    return sparse.hstack([scaled + full, sparse.coo_array(by_logit)], format="csr")


def _free(features: sparse.csr_array, errors: Floats, term_count: int) -> NDArray[np.intp]:
    """The columns whose weights may move: those that the rows have, less the indecisive."""
    counts = np.bincount(features.indices, minlength=features.shape[1])
    decisive = (counts >= _DECISIVE_ROWS) & (abs(features.T @ errors) >= _DECISIVE_ERROR * counts)
    free, full = counts > 0, slice(1, 2 * term_count, 2)
    free[full] = decisive[full]
    return np.flatnonzero(free)


def _step(
    features: sparse.csr_array, logits: Floats, labels: Floats, anchors: sparse.csr_array
) -> Floats:
    """The change in one head's weights."""
    hold = _REPLAY * len(labels) / anchors.shape[0]

    def pull(change: Floats) -> Floats:
        pulled: Floats = hold * (anchors.T @ (anchors @ change)) + _RIDGE * change
        return pulled

    return best_change(features, logits, labels, pull)
