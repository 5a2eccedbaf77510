"""The vote's own auxiliary: a word's variants by sound, shape, spelling and meaning."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain, zip_longest
from random import Random

from moderation.detect.restore.readings import Readings
from moderation.text.respell import respell
from moderation.text.words import is_han, is_latin

# From a text's words and a place, the words that may replace the one there.
Auxiliary = Callable[[Sequence[str], int], list[list[str]]]
_SPELLINGS = 10


class OwnVariants:
    def __init__(self, readings: Readings) -> None:
        self._readings = readings

    def __call__(self, words: Sequence[str], place: int) -> list[list[str]]:
        """The same for the same word. Two that look or sound like it come before each synonym."""
        key = words[place]
        alike = _spellings(key) if is_latin(key) else self._readings.alikes(key)
        mixed = zip_longest(alike[::2], alike[1::2], self._readings.synonyms(key))
        return as_keys(dict.fromkeys(filter(None, chain.from_iterable(mixed))))


def as_keys(words: Iterable[str]) -> list[list[str]]:
    return [list(word) if is_han(word) else [word] for word in words]


def _spellings(key: str) -> list[str]:
    rng = Random(key)
    spellings = dict.fromkeys(respell(key, rng) for _ in range(_SPELLINGS))
    return [spelling for spelling in spellings if spelling != key and spelling.isalnum()]
