"""Find the known English words that an unknown one could be a respelling of."""

import re
from collections.abc import Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray
from rapidfuzz import process
from rapidfuzz.distance import OSA

from moderation.detect.restore.relations import Relation
from moderation.text.spelling import consonants, outline, undo_leet

_MOST_EDITS = 2
_NEAREST = 10
_LONGEST_SEARCHED = 24
_PAIRS = [("rn", "m"), ("cl", "d"), ("vv", "w"), ("uu", "w")]  # two letters that look like one
_MASKS = re.compile(r"[*#%@]")


class Speller:
    def __init__(self, words: Sequence[str]) -> None:
        """`words` come commonest first, which breaks ties between equally near ones."""
        self._words = words
        self._known = set(words)
        self._lines = "".join(f"\n{word}" for word in words) + "\n"
        self._outlines = np.array([outline(word) for word in words], object)
        self._letters = _letter_sets(self._outlines.tolist())
        self._lengths = np.array([len(shape) for shape in self._outlines], np.int16)
        self._by_consonants: dict[str, list[str]] = {}
        for word in words:
            self._by_consonants.setdefault(consonants(word), []).append(word)

    def near(self, key: str) -> list[tuple[str, int]]:
        """Words with their relations, the closest first."""
        shape = outline(key)
        if len(shape) > _LONGEST_SEARCHED or len(key) < 3:
            return []
        found: list[tuple[str, int]] = []
        plain = [undo_leet(key), *(key.replace(*pair, 1) for pair in _PAIRS if pair[0] in key)]
        found += [(word, Relation.LEET) for word in plain if word in self._known]
        if _MASKS.search(key) and len(key) <= _LONGEST_SEARCHED:
            pattern = ".".join(re.escape(undo_leet(part)) for part in _MASKS.split(key))
            matches = re.finditer(f"\n({pattern})(?=\n)", self._lines)
            found += [(match[1], Relation.MASKED) for match in islice(matches, _NEAREST // 2)]
        found += self._within_edits(shape)
        alike = self._by_consonants.get(consonants(shape), [])
        return found + [(word, Relation.SAME_CONSONANTS) for word in alike[:3]]

    def _within_edits(self, shape: str) -> list[tuple[str, int]]:
        # An edit adds at most one letter and takes away at most one, which rules out most words.
        [letters] = _letter_sets([shape])
        [possible] = np.nonzero(
            (np.bitwise_count(self._letters & ~letters) <= _MOST_EDITS)
            & (np.bitwise_count(~self._letters & letters) <= _MOST_EDITS)
            & (np.abs(self._lengths - len(shape)) <= _MOST_EDITS)
        )
        nearest = process.extract(
            shape,
            self._outlines[possible].tolist(),
            scorer=OSA.distance,
            score_cutoff=_MOST_EDITS,
            limit=_NEAREST,
        )
        return [
            (self._words[possible[at]], Relation.EDITS + int(edits)) for _, edits, at in nearest
        ]


def _letter_sets(words: Sequence[str]) -> NDArray[np.uint32]:
    """The letters of each word as bits."""
    points = np.array(words, str).view(np.uint32).reshape(len(words), -1)
    bits = np.where(points > 0, np.uint32(1) << (points % 32), np.uint32(0))
    sets: NDArray[np.uint32] = np.bitwise_or.reduce(bits, axis=1)
    return sets
