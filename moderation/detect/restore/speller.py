"""Find the known English words that an unknown one could be a respelling of."""

import re
from collections.abc import Sequence
from itertools import islice

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA

from moderation.detect.restore.relations import Relation
from moderation.text.spelling import consonants, english_words, leet_readings, outline, undo_leet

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
        self._correct = english_words()
        self._lines = "".join(f"\n{word}" for word in words) + "\n"
        self._outlines = np.array([outline(word) for word in words], object)
        sets = np.array(list(map(_letter_set, self._outlines)), np.uint32)
        lengths = np.array(list(map(len, self._outlines)), int)
        # For each length, the places and letters of the words that a few edits can reach from it.
        self._by_length = [
            (places, sets[places])
            for length in range(_LONGEST_SEARCHED + 1)
            for places in np.nonzero(abs(lengths - length) <= _MOST_EDITS)
        ]
        self._by_consonants: dict[str, list[str]] = {}
        for word in words:
            self._by_consonants.setdefault(consonants(word), []).append(word)

    def near(self, key: str) -> list[tuple[str, int]]:
        """Words with their relations, the closest first. A rare word such as "whorl" has none."""
        shape = outline(key)
        if len(shape) > _LONGEST_SEARCHED or len(key) < 3 or key in self._correct:
            return []
        found: list[tuple[str, int]] = []
        plain = [*leet_readings(key), *(key.replace(*each, 1) for each in _PAIRS if each[0] in key)]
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
        letters = np.uint32(_letter_set(shape))
        places, sets = self._by_length[len(shape)]
        gained, lost = np.bitwise_count(sets & ~letters), np.bitwise_count(~sets & letters)
        possible = places[np.maximum(gained, lost) <= _MOST_EDITS]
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


def _letter_set(word: str) -> int:
    """Its letters as bits."""
    return sum({1 << point % 32 for point in word.encode()})
