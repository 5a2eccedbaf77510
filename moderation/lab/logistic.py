"""Logistic regression that goes on from logits which a model gives already."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from moderation.detect.runtime import Floats, sigmoid


def best_change(
    features: sparse.csr_array,
    logits: Floats,
    labels: Floats,
    pull: Callable[[Floats], Floats],
    importance: Floats | float = 1,
) -> Floats:
    """The change in the weights. `pull` is the slope of its cost, which grows with its square."""

    def loss(change: Floats) -> tuple[float, Floats]:
        changed, pulled = logits + features @ change, pull(change)
        errors = importance * (np.logaddexp(0, changed) - labels * changed)
        slope = features.T @ (importance * (sigmoid(changed) - labels))
        return errors.sum() + change @ pulled / 2, slope + pulled

    start = np.zeros(features.shape[1])
    change: Floats = minimize(loss, start, jac=True, method="L-BFGS-B", tol=1e-7).x
    return change
