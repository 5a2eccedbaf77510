"""Tell near-copies of a text, and fingerprint it so that an index can find them."""

import hashlib
import re
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
import regex
from anyascii import anyascii
from rapidfuzz import fuzz

from moderation.text.script import simplified
from moderation.text.spelling import blur_accent, outline, undo_leet

ALIKE = 88  # of 100
_TELLING_SOUNDS = 12  # letters: about five Chinese characters, or three English words
_PAUSES = regex.compile(r"(?<![.,!?;:~])[.,!?;:~]++(?![!-~])|[。，！？；：、…～]")
# Spammers vary their numbers, emoji and punctuation first.
_VARIED = regex.compile(r"\P{L}+")
_SIGN = regex.compile(r"(?![~～])[\p{N}\p{S}]")
_LEET = re.compile(r"(?<=[a-z])[0-9@$]{1,2}(?![0-9])|(?<![0-9])[0-9@$]{1,2}(?=[a-z])")

# MinHash in bands. Fingerprints are stored, so nothing that goes into them may change.
_SHINGLE, _BANDS, _ROWS = 5, 16, 3
_MIXERS = np.frombuffer(hashlib.shake_128(b"copies").digest(8 * _BANDS * _ROWS), "<u8") | 1


def gist(text: str) -> str:
    return _VARIED.sub("", text).casefold() or text


short_gist = lru_cache(8192)(gist)  # for the starts of posts, which are compared again and again


@lru_cache(2048)  # the memory of decisions and `retry` both ask, for each post of a batch
def sound(text: str) -> str:
    """The gist as it is heard, so that a disguise which restoring missed makes no difference."""
    letters = gist(_LEET.sub(lambda signs: undo_leet(f"x{signs[0]}")[1:], text.casefold()))
    return outline(blur_accent(anyascii(letters).lower())) or text


def wording(text: str) -> list[str]:
    """The words as written, less letter case and the punctuation between them."""
    return _PAUSES.sub(" ", text.casefold()).split()


class Heard(NamedTuple):
    text: str
    sound: str

    @classmethod
    def of(cls, text: str) -> Self:
        return cls(text, sound(text))

    def is_like(self, other: Self) -> bool:
        """Many short texts sound alike by chance, so those must have the same letters."""
        if len(self.sound) < _TELLING_SOUNDS:
            if _SIGN.search(self.text) and not _SIGN.search(other.text):
                return False  # its harm may lie in a number or an emoji, as in "ok 🖕"
            return gist(simplified(self.text)) == gist(simplified(other.text))
        return bool(fuzz.ratio(self.sound, other.sound, score_cutoff=ALIKE))


def fingerprint(text: str, scope: str) -> int:
    """The same only for the same text in the same scope, however it is spaced."""
    content = f"{scope}\0{' '.join(text.split())}".encode()
    return int.from_bytes(hashlib.blake2b(content, digest_size=8).digest(), signed=True)


def near_fingerprints(text: str, scope: str) -> list[int]:
    """Near-copies in one scope very likely share one of these, and other texts seldom do."""
    signs = np.frombuffer(text.encode().ljust(_SHINGLE), np.uint8).astype(np.uint64)
    shingles = np.correlate(signs, np.uint64(257) ** np.arange(_SHINGLE, dtype=np.uint64))
    least = (_MIXERS[:, None] * shingles).min(1)
    bands = (least * _MIXERS).reshape(_BANDS, _ROWS).sum(1).view(np.int64)
    found: list[int] = (bands ^ _mark_of(scope)).tolist()
    return found


@lru_cache(1024)
def _mark_of(scope: str) -> np.int64:
    return np.int64(fingerprint("", scope))
