"""Turn words into the ids of TextShield's three embeddings: meaning, sound and shape."""

import zlib
from array import array
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from anyascii import anyascii
from numpy.typing import NDArray
from pydantic import BaseModel

from moderation.text.spelling import blur_accent, consonants, outline

PADDING, UNKNOWN = 0, 1
RESERVED = 2
SOUND_BUCKETS = 1 << 14
SOUND_SLOTS = 17
SHAPE_SLOTS = 6
FEATURES = 1 + SOUND_SLOTS + SHAPE_SLOTS
CACHED_WORDS = 1 << 16

Ids = NDArray[np.int32]


class VocabularyFile(BaseModel, frozen=True):
    words: list[str]  # commonest first
    glyphs: str  # the characters that have a shape embedding
    syllables: dict[str, str]  # toneless pinyin -> the characters read that way


class Vocabulary:
    def __init__(self, content: VocabularyFile) -> None:
        self.content = content
        self.words = ["", "", *content.words]
        self.ids = {word: index for index, word in enumerate(content.words, RESERVED)}
        self.pinyin = {
            character: syllable
            for syllable, characters in content.syllables.items()
            for character in characters
        }
        self._glyph_ids = {glyph: index for index, glyph in enumerate(content.glyphs, RESERVED)}
        self._features = lru_cache(CACHED_WORDS)(self._word_features)

    def encode(self, texts: Sequence[Sequence[str]]) -> Ids:
        """Ids of shape [text, word, FEATURES], padded with zeros."""
        return stack([b"".join(map(self._features, keys)) for keys in texts], FEATURES)

    def _word_features(self, key: str) -> bytes:
        meaning = self.ids.get(key) or self.ids.get(number_form(key), UNKNOWN)
        sounds = [1 + zlib.crc32(part.encode()) % (SOUND_BUCKETS - 1) for part in self._sounds(key)]
        shapes = [self._glyph_ids.get(character, UNKNOWN) for character in key[:SHAPE_SLOTS]]
        return pack([meaning], 1) + pack(sounds, SOUND_SLOTS) + pack(shapes, SHAPE_SLOTS)

    def _sounds(self, key: str) -> list[str]:
        """Parts of the pronunciation. 傻 and `sha` get the same, as do `idiot` and `1d1ot`."""
        if key.isascii() and len(key) > 1:
            spoken = "0" if key.isdigit() else outline(key)
        else:
            spoken = "".join(self.pinyin.get(sign) or anyascii(sign) for sign in key).lower()
        edged = f"<{spoken}>"
        trigrams = [edged[start : start + 3] for start in range(min(len(spoken), SOUND_SLOTS))]
        return [
            f"whole {spoken}",
            f"accent {blur_accent(spoken)}",
            f"initial {spoken[:1]}",
            f"consonants {consonants(spoken)}",
            f"jumbled {spoken[:1]}{''.join(sorted(spoken[1:]))}",
            *trigrams,
        ]


def number_form(key: str) -> str:
    """Long numbers differ only by their length."""
    return "0" * min(len(key), 12) if len(key) > 3 and key.isdigit() else key


def pack(values: Sequence[int], slots: int) -> bytes:
    """Exactly `slots` ids. Joining cached bytes builds a batch far faster than nested lists do."""
    return array("i", values[:slots]).tobytes().ljust(4 * slots, b"\0")


def stack(rows: Sequence[bytes], slots: int) -> Ids:
    """Rows of packed words as one array [row, word, slots], padded with zeros."""
    width = max(4 * slots, *map(len, rows))
    joined = bytearray().join(row.ljust(width, b"\0") for row in rows)
    return np.frombuffer(joined, np.int32).reshape(len(rows), -1, slots)
