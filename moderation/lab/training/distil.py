"""Have a second opinion label new text, so that the fast classifier learns what it knows.

On the labelled rows a teacher only repeats the labels. Its pretrained knowledge shows on text that
it was not trained on, so rows are cut and recombined first (after Tang et al., 2019).
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

import numpy as np
import torch
from tqdm import tqdm

from moderation.detect.runtime import Floats, in_threads, sigmoid
from moderation.detect.second_opinion import Reader
from moderation.lab.training.corpus import Example, draw
from moderation.text.words import Word

_LONGEST = 18  # words: short texts give the most labels for the time


def distilled(
    examples: Sequence[Example], teacher: Reader, count: int, cache: Path, rng: Random
) -> list[Example]:
    drawn = draw(examples, [example.weight for example in examples], count, rng)
    texts = [_recombined(example.words, rng.choice(drawn).words, rng) for example in drawn]
    if not cache.exists():
        progress = tqdm(desc=cache.stem, total=count)

        def label(words: list[Word]) -> Floats:
            progress.update()
            return teacher.read([word.key for word in words], [False] * len(words))

        with progress:
            np.save(cache, sigmoid(in_threads(label, texts, torch.get_num_threads())))
    return [
        replace(example, words=words, targets=tuple(targets))
        for example, words, targets in zip(drawn, texts, np.load(cache).tolist(), strict=True)
    ]


def _recombined(words: list[Word], other: list[Word], rng: Random) -> list[Word]:
    """A stretch of `words` with a few words, or its whole end, taken from `other`."""
    kept = _stretch(words, rng.randint(_LONGEST // 3, _LONGEST), rng)
    if len(kept) < len(words) and rng.random() < 0.6:
        return kept
    cut = rng.randint(0, len(kept))
    if rng.random() < 0.4:
        return kept[:cut] + other[-rng.randint(2, _LONGEST // 2) :]
    length = rng.randint(1, 4)
    return kept[:cut] + _stretch(other, length, rng) + kept[cut + length :]


def _stretch(words: list[Word], length: int, rng: Random) -> list[Word]:
    start = rng.randint(0, max(0, len(words) - length))
    return words[start : start + length]
