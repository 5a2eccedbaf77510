"""Fit the linear classifier of a language."""

from array import array
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from moderation.detect.classify.linear import BUCKETS, LinearClassifier, features
from moderation.detect.runtime import sigmoid
from moderation.lab.logistic import best_change
from moderation.lab.training.data.examples import Example

_RIDGE = 0.1
_CURVATURE = 0.02  # of a typical row's loss


def fit_linear(examples: Sequence[Example], earlier: LinearClassifier | None) -> LinearClassifier:
    """It learns from the labels alone: taught by the networks, it would make their mistakes.

    An earlier one is the start, so that the terms which no example holds keep their weights.
    """
    known = [example for example in examples if not np.isnan(example.targets[0])]
    rows = _rows(known)
    weights = np.append(earlier.weights, earlier.intercept) if earlier else np.zeros(BUCKETS + 1)
    labels = np.array([example.targets[0] for example in known])
    importance = np.array([example.weight for example in known], float)
    # The search takes far fewer steps when common and rare terms are on one scale.
    scale = (rows.power(2).T @ importance * _CURVATURE + _RIDGE) ** -0.5
    weights += scale * best_change(
        rows @ sparse.diags_array(scale),
        rows @ weights,
        labels,
        lambda change: _RIDGE * scale**2 * change,
        importance,
    )
    return LinearClassifier.rounded(weights[:-1], weights[-1])


def anchored(examples: Sequence[Example], earlier: LinearClassifier) -> list[Example]:
    """Give the project's own rows the earlier scores as their labels.

    So many of them are harmful that, with no chat set against them, they would raise every score.
    """
    return [
        replace(example, targets=(sigmoid(earlier.logit(example.keys)).item(),))
        if example.written or example.artificial
        else example
        for example in examples
    ]


def _rows(examples: Sequence[Example]) -> sparse.csr_array:
    """The last column is for the intercept."""
    columns, values, ends = array("i"), array("d"), array("i", [0])
    for example in examples:
        buckets, value = features(example.keys)
        columns.extend([*buckets, BUCKETS])
        values.extend([value] * len(buckets) + [1])
        ends.append(len(columns))
    return sparse.csr_array((values, columns, ends), (len(examples), BUCKETS + 1))
