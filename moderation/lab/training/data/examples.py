"""A training text with its targets, and the ways to draw and write out such texts."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from random import Random

import numpy as np
from numpy.typing import NDArray

from moderation.detect.windows import WINDOW_WORDS
from moderation.domain.verdicts import Language
from moderation.lab.training.recipe import UNLISTED, Source
from moderation.text.fold import fold
from moderation.text.words import Word, is_han, split_words


@dataclass(frozen=True, kw_only=True, slots=True)
class Example:
    words: list[Word]
    targets: tuple[float, ...]  # for `harmful`, then one a category; NaN where unknown
    language: Language
    source: Source = UNLISTED
    weight: float = 1
    labelled: bool = True  # otherwise its targets are only presumed
    held_out: bool = False
    written: bool = False  # a part of the project's material, and so no real post
    artificial: bool = False  # disguised or pieced together: its words are in unnatural company

    @property
    def keys(self) -> list[str]:
        return [word.key for word in self.words]

    @property
    def harmful(self) -> bool:
        return self.targets[0] >= 0.5

    @property
    def harmless(self) -> bool:
        return self.targets[0] < 0.1


def words_in(text: str) -> list[Word]:
    """Those that a classifier would read, if nothing were restored."""
    return [word for word in split_words(fold(text).text, {}) if not word.noise]


def language_of(words: Sequence[Word]) -> Language:
    return Language.CHINESE if any(is_han(word.key) for word in words) else Language.ENGLISH


def of_language(examples: Sequence[Example], language: Language) -> list[Example]:
    """Foreign text is mostly in Latin letters, so it goes with English."""
    chinese = language is Language.CHINESE
    return [each for each in examples if (each.language is Language.CHINESE) == chinese]


def plain_example(text: str, targets: Sequence[float]) -> Example:
    """A text as it stands, with its first targets and none of the corpus's additions."""
    words = words_in(text)[:WINDOW_WORDS]
    return Example(words=words, targets=tuple(targets), language=language_of(words))


def as_text(words: Sequence[Word]) -> str:
    gaps = [False, *(before.end != word.start for before, word in pairwise(words))]
    return "".join(
        " " * gap + (word.key.capitalize() if word.titled else word.key)
        for gap, word in zip(gaps, words, strict=False)
    )


def targets_of(examples: Sequence[Example]) -> NDArray[np.float32]:
    return np.array([example.targets for example in examples], np.float32)


@contextmanager
def kept_for_good() -> Iterator[None]:
    """For making millions of objects, which the collector would walk again and again."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def draw(
    examples: Sequence[Example], weights: Sequence[float], count: int, rng: Random
) -> list[Example]:
    """Systematic sampling: no example is drawn twice until its weight calls for it."""
    step = sum(weights) / count
    order = list(range(len(examples)))
    rng.shuffle(order)
    drawn: list[Example] = []
    reached = 0.0
    for index in order:
        reached += weights[index]
        drawn += [examples[index]] * (round(reached / step) - len(drawn))
    rng.shuffle(drawn)
    return drawn
