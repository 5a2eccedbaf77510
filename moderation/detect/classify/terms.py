"""The terms that linear models read in a window. Their ids are part of the bundle format."""

import zlib
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, pairwise

from moderation.detect.bundle.vocabulary import CACHED_WORDS, number_form

_PIECE = 4  # letters


def term_ids(keys: Sequence[str]) -> set[int]:
    """Those of the words, of the pairs of words, and of the pieces of words."""
    pairs = map(str.encode, map(" ".join, pairwise(keys)))
    return {*map(zlib.crc32, pairs), *chain.from_iterable(map(word_terms, keys))}


@lru_cache(CACHED_WORDS)
def word_terms(key: str) -> tuple[int, ...]:
    """Pieces carry what is learned of `noob` over to `noobs`."""
    word = number_form(key).encode()
    edged = b"<%b>" % word if word.isascii() and len(word) > 2 else b""
    pieces = [b" " + edged[at : at + _PIECE] for at in range(len(edged) - _PIECE + 1)]
    return zlib.crc32(word), *map(zlib.crc32, pieces)
