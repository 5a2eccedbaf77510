"""Calibrate exported networks on the held-out rows, and write the bundle's manifest."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from moderation.detect.bundle import names
from moderation.detect.bundle.folder import Bundle
from moderation.detect.bundle.manifest import FORMAT, Calibration, Manifest, Provenance, Scaling
from moderation.detect.model import Model
from moderation.detect.runtime import Floats, in_threads
from moderation.domain.categories import DEFAULT_BLOCK
from moderation.domain.verdicts import Language
from moderation.lab.training.data.examples import Example, as_text
from moderation.lab.training.recipe import FalseFlags, Recipe
from moderation.settings import DetectorSettings

COVERED = (Language.CHINESE, Language.ENGLISH)
_SMALLEST_NATURAL_SAMPLE = 1000
_LEAST_GAP = 1.0  # between the two thresholds, in logits
_TEXTS_A_JOB = 64


def seal(
    folder: Path,
    held_out: Sequence[Example],
    recipe: Recipe,
    *,
    parent: Bundle | None = None,
    provenance: Provenance | None = None,
) -> str:
    """Returns the bundle's version. The manifest comes last, so no unfinished bundle opens."""
    present = [name for name in names.FILES if (folder / name).exists()]
    raw = Manifest(
        format=FORMAT,
        files={name: hashlib.sha256((folder / name).read_bytes()).hexdigest() for name in present},
        calibration={
            each: Calibration(linear_share=recipe.linear_share.get(each)) for each in COVERED
        },
        cascade=recipe.cascade,
        categories=recipe.categories,
        training=provenance,
    )
    model = Model(Bundle(folder, raw), DetectorSettings())

    def calibrated(language: Language) -> Calibration:
        if examples := natural_sample(held_out, language, recipe):
            fit = partial(_by_false_flags, recipe.false_flags[language])
        elif parent:
            return parent.manifest.calibration[language]
        else:
            examples = [e for e in held_out if e.language is language and (e.harmful or e.harmless)]
            fit = partial(_by_chance_of_harm, recipe.harmful_share)
        fast, blended = _logits(model, examples)
        scalings = {"fast": fit(fast, examples), "blended": fit(blended, examples)}
        return raw.calibration[language].model_copy(update=scalings)

    calibration = {language: calibrated(language) for language in COVERED}
    manifest = raw.model_copy(update={"calibration": calibration})
    (folder / names.MANIFEST).write_text(manifest.model_dump_json(indent=2) + "\n", "utf-8")
    return Bundle(folder).version


def natural_sample(
    held_out: Sequence[Example], language: Language, recipe: Recipe
) -> list[Example]:
    """The harmless chat to calibrate on, if there is enough. Else a parent's scale is kept."""
    natural = (e for e in held_out if e.source.natural and not e.artificial and not e.harmful)
    own = [example for example in natural if example.language is language]
    return own if language in recipe.false_flags and len(own) >= _SMALLEST_NATURAL_SAMPLE else []


def _logits(model: Model, examples: Sequence[Example]) -> Floats:
    """Two rows: the first pass's logits of harm, and those with the second opinion."""
    classifier = model.classifier

    def read(start: int) -> list[tuple[float, float]]:
        texts = [as_text(example.words) for example in examples[start : start + _TEXTS_A_JOB]]
        posts = model.restorer.restore(texts)
        assessed = classifier.first_pass([post.keys() or ["."] for post in posts])
        firsts = [window for [window, *_] in assessed]
        for post, window in zip(posts, firsts, strict=True):
            window.mark(post)
        return [
            (classifier.lifted(window)[0], classifier.lifted(window, blended)[0])
            for window, blended in zip(firsts, classifier.blend(firsts), strict=True)
        ]

    jobs = in_threads(read, range(0, len(examples), _TEXTS_A_JOB), torch.get_num_threads())
    return np.reshape([pair for job in jobs for pair in job], (-1, 2)).T


def _by_false_flags(wanted: FalseFlags, logits: Floats, harmless: Sequence[Example]) -> Scaling:
    """Put the default thresholds where they flag and block the wanted shares of harmless chat."""
    # A large source is more precise, but no more like the user's chat than a small one.
    sizes = Counter(id(example.source) for example in harmless)
    weights = [sizes[id(example.source)] ** -0.5 for example in harmless]
    shares = [1 - wanted.flagged, 1 - wanted.blocked]
    review, block = np.quantile(logits, shares, weights=weights, method="inverted_cdf").tolist()
    upper_slope = logit(DEFAULT_BLOCK) / max(block - review, _LEAST_GAP)
    return Scaling(intercept=round(-review, 4), upper_slope=round(upper_slope, 4))


def _by_chance_of_harm(share: float, logits: Floats, examples: Sequence[Example]) -> Scaling:
    """Both languages are weighted to one share of harm, so that a threshold means the same."""
    harmful = np.array([example.harmful for example in examples])
    if len(set(harmful)) < 2:
        return Scaling()
    weights = np.array([example.weight for example in examples], float)
    for rows, own in ((harmful, share), (~harmful, 1 - share)):
        weights[rows] *= own * len(examples) / weights[rows].sum()
    fitted = LogisticRegression().fit(logits[:, None], harmful, weights)
    slope, intercept = fitted.coef_.item(), fitted.intercept_.item()
    return Scaling(slope=round(slope, 4), intercept=round(intercept, 4))
