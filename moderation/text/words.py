"""Split folded text into the units that the networks read.

A word is one Han character, one run of letters with any symbols inside it, or one symbol.
"""

import math
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

import regex
from anyascii import anyascii

from moderation.text.spelling import undo_leet

_LONGEST_WORD = 20
# "u r a" is three words; a longer run of single letters is a word even if we do not know it.
_SURELY_SPACED = 5
# Only long runs of common words are cut apart, since names hide short and rare ones by chance.
_SHORTEST_RUN_ON = 9
_COMMON_RANK = 4000

# The bounds keep every key short, and so every cache of keys small.
_WORD = regex.compile(
    r"""(?V1x)
    \p{Han}
    | (?<spaced> LETTER (?: [^\p{L}\p{N}'’]{1,3} LETTER (?! LETTER | ['’] ) ){2,} )
    | [$@]? LETTER{1,48} (?: [*@$!\#%^&+|€£¡'’]{1,6} LETTER{1,16} ){0,8} [*$]{0,12}
    | [[\p{L}\p{M}]--[\p{Han}\p{Latin}\p{DI}]]{1,48}
    | (?<symbol> [^\s\p{DI}\p{EMod}] ) \g<symbol>*
    """.replace("LETTER", r"[\p{Latin}0-9]")
)
_BESIDE_HAN = regex.compile(r"(?<=\p{Han}) | (?=\p{Han})")
_LETTER = regex.compile(r"[\p{Latin}0-9]")


class Word(NamedTuple):
    key: str  # lower case and without accents
    start: int
    end: int
    titled: bool = False  # written like a name


def is_han(key: str) -> bool:
    return "\u3400" <= key[0] <= "\u9fff" or "\U00020000" <= key[0] <= "\U0003ffff"


def is_latin(key: str) -> bool:
    """Whether a key is ASCII with a letter in it, as `you` and `1d10t` are."""
    return key.isascii() and key.islower()


def joined(keys: Iterable[str]) -> str:
    """Words as a text, with no spaces beside Han characters."""
    return _BESIDE_HAN.sub("", " ".join(keys))


def split_words(text: str, ranks: Mapping[str, int]) -> list[Word]:
    """`ranks` orders the known words, commonest first; it tells where runs of letters divide."""
    words: list[Word] = []
    for match in _WORD.finditer(text):
        kind = match.lastgroup
        if kind == "spaced":
            words += _join_spaced(list(_LETTER.finditer(text, *match.span())), ranks)
            continue
        written = match[kind or 0]
        word = Word(key_of(written), *match.span(), written.istitle())
        if len(written) >= _SHORTEST_RUN_ON and ranks and word.key not in ranks:
            words += _part_run_on(word, ranks)
        else:
            words.append(word)
    return words


@lru_cache(maxsize=1 << 16)
def key_of(written: str) -> str:
    if _LETTER.search(written):
        return anyascii(written).lower() or written
    compatible = unicodedata.normalize("NFKC", written).lower()
    return compatible if len(compatible) == len(written) else written


def _join_spaced(letters: list[regex.Match[str]], ranks: Mapping[str, int]) -> Iterator[Word]:
    joined = "".join(key_of(letter[0])[0] for letter in letters)
    plain = undo_leet(joined)
    if joined.isdigit() or (
        len(joined) < _SURELY_SPACED and plain.lstrip("a") not in ranks and plain not in ranks
    ):
        yield from (Word(key_of(letter[0]), *letter.span()) for letter in letters)
        return
    for start, end in _cheapest_cuts(plain, ranks):
        key = plain[start:end] if plain[start:end] in ranks else joined[start:end]
        yield Word(key, letters[start].start(), letters[end - 1].end())


def _part_run_on(word: Word, ranks: Mapping[str, int]) -> list[Word]:
    """`youareaclown` as its four words."""
    if word.titled or not word.key.isalpha() or len(word.key) != word.end - word.start:
        return [word]
    parts = [
        Word(word.key[start:end], word.start + start, word.start + end)
        for start, end in _cheapest_cuts(word.key, ranks)
    ]
    common = all(ranks.get(part.key, _COMMON_RANK) < _COMMON_RANK for part in parts)
    return parts if common else [word]


def _cheapest_cuts(letters: str, ranks: Mapping[str, int]) -> list[tuple[int, int]]:
    """Viterbi over Zipf's law: a known word costs the log of its rank, any other far more."""

    def cost(piece: str) -> float:
        if piece in ranks and (len(piece) > 1 or piece in "aiur"):
            return 4 + math.log(1 + ranks[piece])
        return 12 + 2.5 * len(piece)

    best = [(0.0, 0)]
    for end in range(1, len(letters) + 1):
        starts = range(max(0, end - _LONGEST_WORD), end)
        best.append(min((best[start][0] + cost(letters[start:end]), start) for start in starts))
    cuts = []
    end = len(letters)
    while end:
        cuts.append((best[end][1], end))
        end = best[end][1]
    return cuts[::-1]
