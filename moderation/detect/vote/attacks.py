"""TextAttack, loaded without downloads, and its recipes as the vote's auxiliary."""

import logging
import pydoc
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self
from unittest.mock import patch

import numpy as np
import regex

from moderation.domain.errors import ConfigError

_MISSING_DATA = regex.compile(r"nltk\.download\('([\w.-]+)'\)")


@contextmanager
def _without_downloads() -> Iterator[None]:
    """TextAttack fetches NLTK's data unasked, and its logging set-up switches other loggers off."""
    try:
        with patch("nltk.download"), patch("logging.config.dictConfig"):
            yield
    except LookupError as error:
        if not (missing := _MISSING_DATA.search(str(error))):
            raise
        raise ConfigError(
            f"TextAttack needs NLTK's data: run `python -m nltk.downloader {missing[1]}`, "
            "or set NLTK_DATA to a folder that has it"
        ) from None


with _without_downloads():
    import textattack as textattack

# It warns of every model that is not one of its own.
textattack.shared.logger.setLevel(logging.ERROR)


class Target(textattack.models.wrappers.ModelWrapper):  # type: ignore[misc]
    """Texts in, and for each the chance of every class."""

    def __init__(self, model: Callable[[list[str]], Any]) -> None:
        self.model = model

    def __call__(self, texts: list[str]) -> Any:
        chances = np.array(self.model(texts), np.float64)
        return chances / chances.sum(1, keepdims=True)


class Segmented(textattack.shared.AttackedText):  # type: ignore[misc]
    """A text whose words keep their places. `gaps` stand before, between and after them.

    TextAttack splits a text again after each change. One disguised word then becomes several, which
    throws off its count of changed words and its order of the others.
    """

    def __init__(self, words: Sequence[str], gaps: Sequence[str], **attributes: Any) -> None:
        self._segments, self.gaps = list(words), gaps
        text = "".join(gap + word for gap, word in zip(gaps, [*words, ""], strict=True))
        super().__init__(text, attributes)

    @classmethod
    def of(cls, text: str) -> Self:
        words, gaps, done = textattack.shared.utils.words_from_text(text), [], 0
        for word in words:
            start = text.index(word, done)
            gaps.append(text[done:start])
            done = start + len(word)
        return cls(words, [*gaps, text[done:]])

    @property
    def words(self) -> list[str]:
        return self._segments

    def generate_new_attacked_text(self, new_words: Iterable[str]) -> Self:
        words = list(new_words)
        changed = {place for place, word in enumerate(words) if word != self.words[place]}
        return type(self)(
            words,
            self.gaps,
            previous_attacked_text=self,
            newly_modified_indices=changed,
            modified_indices=changed | self.attack_attrs["modified_indices"],
        )


def recipe(name: str, target: Target) -> Any:
    names = textattack.attack_args.ATTACK_RECIPE_NAMES
    if name not in names:
        raise ConfigError(f"TextAttack has no recipe {name!r}; it has {', '.join(sorted(names))}")
    builder: Any = pydoc.locate(names[name])
    with _without_downloads():
        return builder.build(target)


class AttackVariants:
    """The replacements that a recipe's transformation offers and its constraints let pass."""

    def __init__(self, name: str) -> None:
        self._attack = recipe(name, Target(list))
        self._lock = threading.Lock()

    def __call__(self, words: Sequence[str], place: int) -> list[list[str]]:
        text = Segmented(words, ["", *[" "] * (len(words) - 1), ""])
        with self._lock:
            found = self._attack.get_transformations(text, text, indices_to_modify=[place])
            self._attack.clear_cache()
        return [each.words[place].lower().split() for each in found]
