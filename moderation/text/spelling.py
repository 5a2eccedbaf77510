"""Reduce a spelling, English or pinyin, to what a reader hears in it."""

import re
from collections.abc import Mapping
from functools import cache

from spellchecker import SpellChecker

# What people type for a letter, the commonest first.
LEET = {
    "a": "4@", "b": "8", "e": "3", "g": "96", "i": "1!|", "l": "1|", "o": "0", "s": "5$", "t": "7+",
}  # fmt: skip
_FROM_LEET = str.maketrans(
    {sign: letter for letter, signs in reversed(LEET.items()) for sign in signs}
)
_QUANTITY = re.compile(r"\d+[a-z]|\d{2,}(?:[kmcgt][mgbl]|ms|hz|st|nd|rd|th|[ap]m|ft|lb|oz)")
_MODEL_NAME = re.compile(r"[a-z]\d{2,}")
_NUMBERED = re.compile(r"1[a-z]{1,3}|[a-z]+1")
_REPEATED = re.compile(r"(.)(?=\1)")
_VOWELS = re.compile(r"(?<!^)[aeiouy*]")
# The pairs that regional accents, and so pinyin keyboards, treat as one.
_ACCENT = re.compile(r"(?<=[zcs])h|(?<=n)g")


@cache
def english_words() -> Mapping[str, int]:
    """Far more than the networks know, each with a count of its uses."""
    return SpellChecker().word_frequency.dictionary


def undo_leet(word: str) -> str:
    return word if word.isalpha() or is_quantity(word) else word.translate(_FROM_LEET)


def leet_readings(word: str) -> list[str]:
    """`1` and `|` stand for i or for l. In `1st` and `tty1` the digit is a number."""
    if _NUMBERED.fullmatch(word):
        return [undo_leet(word)]
    return [undo_leet(word), undo_leet(word.replace("1", "l").replace("|", "l"))]


def is_quantity(word: str) -> bool:
    """A number with a unit, such as `45s` or `5k`, whose digits mean what they say."""
    return _QUANTITY.fullmatch(word) is not None


def is_model_name(word: str) -> bool:
    """A letter and a number, such as `a55` or `t34`. Only its context can show it to be a word."""
    return _MODEL_NAME.fullmatch(word) is not None


def outline(word: str) -> str:
    """Without leet or repeated letters: `1d1ooot` and `idiot` share an outline."""
    return _REPEATED.sub("", undo_leet(word))


def consonants(word: str) -> str:
    """The first letter and the consonants, with those that sound alike made one."""
    spoken = word.replace("ph", "f").replace("c", "k").replace("q", "k").replace("z", "s")
    return _REPEATED.sub("", _VOWELS.sub("", spoken))


def blur_accent(pinyin: str) -> str:
    return _ACCENT.sub("", pinyin).replace("l", "n")
