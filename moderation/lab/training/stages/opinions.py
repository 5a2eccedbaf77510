"""What a finished bundle makes of the training rows, so that it can teach."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from moderation.detect.bundle.folder import Bundle
from moderation.detect.classify.classifier import Assessment, Classifier
from moderation.detect.runtime import Floats, in_threads
from moderation.lab.training.data.examples import Example
from moderation.lab.training.recipe import Recipe

_ROWS_A_JOB = 4096


def opinions_of(bundle: Bundle, recipe: Recipe, examples: Sequence[Example]) -> NDArray[np.float32]:
    """Logits [2, row, head]: those of all the bundle's networks, and of the fast one.

    They are uncalibrated like any teacher's, and NaN for a category that the bundle lacks.
    """
    classifier, correction = Classifier(bundle, bundle.readings().vocabulary), bundle.correction()
    low, high = recipe.teaching_doubt

    def both(window: Assessment, blended: Floats | None) -> list[Floats]:
        whole = window.fast if blended is None else blended
        if correction:
            whole = whole + correction.shift(window.keys, window.language, whole)[0]
        return [whole, window.fast]

    def read(start: int) -> list[list[Floats]]:
        texts = [e.keys for e in examples[start : start + _ROWS_A_JOB]]
        windows = [window for [window] in classifier.first_pass(texts)]
        doubtful = {at: w for at, w in enumerate(windows) if low < w.fast[0] < high}
        blended = dict(zip(doubtful, classifier.blend(list(doubtful.values())), strict=True))
        return [both(window, blended.get(at)) for at, window in enumerate(windows)]

    jobs = in_threads(read, range(0, len(examples), _ROWS_A_JOB), torch.get_num_threads())
    heads = bundle.manifest.heads
    logits = np.reshape([row for job in jobs for row in job], (-1, 2, len(heads)))
    padded = np.pad(logits, ((0, 0), (0, 0), (0, 1)), constant_values=np.nan)
    wanted = ("harmful", *recipe.categories)
    columns = [heads.index(head) if head in heads else -1 for head in wanted]
    return padded[..., columns].swapaxes(0, 1).astype(np.float32)
