"""Ways in which people respell an English word, for training and as the vote's variants."""

from collections.abc import Callable
from random import Random
from string import ascii_lowercase

from moderation.text.spelling import LEET

SHORTEST_RESPELLED = 3
_VOWELS = "aeiou"
_SOUND_ALIKES = [
    ("ck", "k"), ("ck", "q"), ("ck", "cc"), ("c", "k"), ("f", "ph"), ("s", "z"), ("u", "oo"),
    ("u", "v"), ("i", "y"), ("i", "ee"), ("i", "l"), ("l", "i"), ("er", "a"), ("y", "ie"),
    ("ing", "in"), ("o", "u"), ("e", "a"), ("t", "d"), ("ate", "8"), ("g", "q"), ("w", "vv"),
]  # fmt: skip


def respell(word: str, rng: Random) -> str:
    """One random respelling of a lower-case word; short words stay as they are."""
    if len(word) < SHORTEST_RESPELLED:
        return word
    [way] = rng.choices(list(_WAYS), list(_WAYS.values()))
    return way(word, rng)


def _leet(word: str, rng: Random) -> str:
    places = [place for place, letter in enumerate(word) if letter in LEET]
    letters = list(word)
    for place in rng.sample(places, min(len(places), rng.choice([1, 1, 2, 3]))):
        letters[place] = rng.choice(LEET[word[place]])
    return "".join(letters)


def _star(word: str, rng: Random) -> str:
    start = _vowel_or_any(word, rng)
    length = min(rng.choice([1, 1, 1, 2, 3]), len(word) - start)
    return word[:start] + rng.choice("******#@%") * length + word[start + length :]


def _stretch(word: str, rng: Random) -> str:
    place = rng.randrange(len(word))
    return word[:place] + word[place] * rng.choice([1, 1, 2, 3, 5]) + word[place:]


def _drop(word: str, rng: Random) -> str:
    place = _vowel_or_any(word, rng)
    return word[:place] + word[place + 1 :]


def _swap(word: str, rng: Random) -> str:
    place = rng.randrange(1, len(word) - 1)
    return word[:place] + word[place + 1] + word[place] + word[place + 2 :]


def _mistype(word: str, rng: Random) -> str:
    place = _vowel_or_any(word, rng)
    letter = rng.choice(rng.choice([_VOWELS, ascii_lowercase]))
    return word[:place] + letter + word[place + rng.randrange(2) :]


def _sound_alike(word: str, rng: Random) -> str:
    fitting = [pair for pair in _SOUND_ALIKES if pair[0] in word]
    return word.replace(*rng.choice(fitting), 1) if fitting else word


def _split(word: str, rng: Random) -> str:
    place = rng.randrange(1, len(word))
    return word[:place] + rng.choice("  ..--_*/'") + word[place:]


def _vowel_or_any(word: str, rng: Random) -> int:
    vowels = [place for place in range(1, len(word)) if word[place] in _VOWELS]
    return rng.choice(vowels if vowels and rng.random() < 0.6 else range(1, len(word)))


_WAYS: dict[Callable[[str, Random], str], int] = {
    _leet: 5, _star: 3, _stretch: 4, _drop: 3, _swap: 2, _mistype: 3, _sound_alike: 3, _split: 2,
}  # fmt: skip
