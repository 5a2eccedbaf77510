"""The report as one HTML page that loads nothing."""

from collections.abc import Sequence

import jinja2
import numpy as np
from numpy.typing import NDArray

from moderation.detect.runtime import Floats
from moderation.lab.adapt.compare import Conclusion, Report
from moderation.text.shown import safe_to_show

_BINS = 5
_MOST_POINTS = 400
_MOST_POSTS = 500

Points = Sequence[tuple[float, float]]


def render(report: Report) -> str:
    posts = report.held_back.posts
    labels = np.array([bool(each.row.harmful) for each in posts])
    scores = {
        "old": np.array([each.old.score for each in posts]),
        "new": np.array([each.new.score for each in posts]),
    }
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=safe_to_show,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html").render(
        report=report,
        better=report.conclusion is Conclusion.BETTER,
        most=_MOST_POSTS,
        precision={name: precision_recall(labels, own) for name, own in scores.items()},
        calibration={name: calibration(labels, own) for name, own in scores.items()},
    )


def precision_recall(labels: NDArray[np.bool_], scores: Floats) -> Points:
    """Recall and precision at each threshold, from the highest."""
    order = np.argsort(-scores)
    flagged = np.flatnonzero(np.diff(scores[order], append=-1)) + 1
    flagged = flagged[::-1][:: 1 + len(flagged) // _MOST_POINTS][::-1]
    caught = labels[order].cumsum()[flagged - 1]
    return list(zip((caught / labels.sum()).tolist(), (caught / flagged).tolist(), strict=True))


def calibration(labels: NDArray[np.bool_], scores: Floats) -> Points:
    """For each band of scores that has posts, their mean score and the share that is harmful."""
    bands = np.minimum(scores * _BINS, _BINS - 1).astype(int)
    return [(scores[bands == at].mean(), labels[bands == at].mean()) for at in np.unique(bands)]
