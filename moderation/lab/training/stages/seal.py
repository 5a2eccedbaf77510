"""Calibrate exported networks on the held-out rows, and write the bundle's manifest."""

import hashlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression

from moderation.detect.bundle import names
from moderation.detect.bundle.folder import Bundle
from moderation.detect.bundle.manifest import FORMAT, Calibration, Manifest, Scaling
from moderation.detect.classify.classifier import Assessment, Classifier
from moderation.detect.runtime import in_threads
from moderation.domain.verdicts import Language
from moderation.lab.training.data.corpus import Example
from moderation.lab.training.recipe import Recipe

COVERED = (Language.CHINESE, Language.ENGLISH)


def seal(folder: Path, held_out: Sequence[Example], recipe: Recipe) -> str:
    """Returns the bundle's version."""
    present = [name for name in names.FILES if (folder / name).exists()]
    hashes = {name: hashlib.sha256((folder / name).read_bytes()).hexdigest() for name in present}

    def write(calibration: dict[Language, Calibration]) -> Bundle:
        manifest = Manifest(
            format=FORMAT, files=hashes, calibration=calibration, cascade=recipe.cascade
        )
        (folder / names.MANIFEST).write_text(manifest.model_dump_json(indent=2) + "\n", "utf-8")
        return Bundle(folder)

    raw = write(dict.fromkeys(COVERED, Calibration()))
    classifier = Classifier(raw, raw.readings().vocabulary)
    calibration = {}
    for language in COVERED:
        examples = [e for e in held_out if e.language is language and (e.harmful or e.harmless)]
        posts = [[word.key for word in example.words] for example in examples]
        windows = [window for [window] in classifier.first_pass(posts)]
        blended = in_threads(partial(_blended, classifier), windows, torch.get_num_threads())
        calibration[language] = Calibration(
            fast=_scaling([window.fast[0] for window in windows], examples, recipe.harmful_share),
            blended=_scaling(blended, examples, recipe.harmful_share),
        )
    return write(calibration).version


def _blended(classifier: Classifier, window: Assessment) -> float:
    blend = classifier.blend(window, [False] * len(window.keys))
    return float((window.fast if blend is None else blend)[0])


def _scaling(logits: Sequence[float], examples: Sequence[Example], harmful_share: float) -> Scaling:
    """Both languages are weighted to one share of harm, so that a threshold means the same."""
    harmful = np.array([example.harmful for example in examples])
    if len(set(harmful)) < 2:
        return Scaling()
    weights = np.array([example.weight for example in examples])
    for rows, share in ((harmful, harmful_share), (~harmful, 1 - harmful_share)):
        weights[rows] *= share * len(examples) / weights[rows].sum()
    fitted = LogisticRegression().fit(np.reshape(logits, (-1, 1)), harmful, weights)
    return Scaling(
        slope=round(fitted.coef_.item(), 4), intercept=round(fitted.intercept_.item(), 4)
    )
