"""Split folded text into the units that the networks read.

A word is one Han character, one run of letters with any symbols inside it, or one symbol.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import count, pairwise
from typing import NamedTuple

import regex
from anyascii import anyascii

from moderation.text.backwards import FEWEST_BACKWARDS, backward_runs
from moderation.text.corrections import correcting_star
from moderation.text.literals import Literal, LiteralKind, find_literals
from moderation.text.run_on import cheapest_cuts, cuts_at_wide_gaps, cuts_of, is_mostly_words
from moderation.text.scaffolding import PARTICLES, Scaffolded, scaffolded
from moderation.text.spelling import leet_readings, outline, undo_leet

# "u r a" is three words; a longer run of single letters is a word even if we do not know it.
_SURELY_SPACED = 5
_SHORTEST_PADDED = 5
_LONGEST_UNPARTED = 11  # in a link or a mention, where a video's id is as long
_MEANINGLESS = (LiteralKind.CODE, LiteralKind.DICE, LiteralKind.NOTES)

# The bounds keep every key short, and so every cache of keys small.
_WORD = regex.compile(
    r"""(?V1x)
    (?<han> \p{Han}+ )
    | [(（【\[「《] (?<framed> \p{Han} ) [)）】\]」》]
    | (?= [a-z]{2,6} [1-4] ) (?: (?<= \p{Han} TONED{0,3} ) | (?= TONED{1,4} \p{Han} ) )
      (?<toned> [b-df-hj-np-tw-z] h? [iuv]? (?: a[io]|ei|ou|[aeiouv] ) (?: ng? )? ) [1-4] (?! \d )
    | (?<spaced> LETTER
        (?: [^\p{L}\p{N}'’]{1,24}+ LETTER (?! LETTER | ['’] | [*\#%]{2,12}+ (?! LETTER ) ) ){2,} )
    | [$@]? LETTER{1,48} (?: [*@$!\#%^&+|€£¡'’]{1,6} LETTER{1,16} ){0,8}
      (?: (?<= \p{Latin} ) [\#%]{2,12} | [*$]{0,12} )  # one of these is no mask: C#, 50%
    | [[\p{L}\p{M}]--[\p{Han}\p{Latin}\p{DI}]]{1,48}
    | (?<symbol> [^\s\p{DI}\p{EMod}] ) \g<symbol>*
    """.replace("LETTER", r"[\p{Latin}0-9]").replace("TONED", "(?:[a-z]{2,6}[1-4])")
)
# `d**k` among lone letters, as in "u r a d**k", is not two more of them.
_MASKED = re.compile(r"(?<![*#%\w])[a-zA-Z][*#%]{1,3}[a-zA-Z](?![*#%\w])")
_FORMULA = re.compile(r"[-+=/<>^()]|\w\*\w \w\*\w")
_END_MASKS = re.compile(r"[#%]+$")
# Signs at a word's edge are punctuation, unless they complete a known word: @$$, sh!+.
_SIGNS = "@$!|+"
_EDGE_HINT = re.compile(r"[+|@$!](?:(?<=[+|])|(?<=[@$])[@$!]|(?<=!)(?<!\w!)[a-zA-Z])")
_WITH_SIGNS = re.compile(r"(?a)(?<![\w@$!|+*])[\w@$!|+]{2,19}[\w@$|+](?=!{0,9}(?![\w@$!|+*]))")
_HAN = re.compile("[\u3400-\u9fff\U00020000-\U0003ffff]")
_BESIDE_HAN = regex.compile(r"(?<=\p{Han}) | (?=\p{Han})")
_LETTER = regex.compile(r"[\p{Latin}0-9]")
_LITERAL_PIECE = regex.compile(r"[\p{Latin}0-9]{1,48}|(\S)\1*")
_READABLE = re.compile(r"(?=.*[aeiouyAEIOUY])(?:[A-Z][a-z]{2,15}|[a-z]{3,15}|[A-Z]{3,15})")


class Word(NamedTuple):
    key: str  # lower case and without accents
    start: int
    end: int
    titled: bool = False  # written like a name
    literal: bool = False  # a part of a link, mention or code, which is never restored
    noise: bool = False  # a part of one that means nothing, or scaffolding: no classifier reads it
    spaced: bool = False  # its letters stood apart or backwards, or a sign or tone was at its edge


def is_han(key: str) -> bool:
    return "\u3400" <= key[0] <= "\u9fff" or "\U00020000" <= key[0] <= "\U0003ffff"


def has_han(text: str) -> bool:
    return not text.isascii() and _HAN.search(text) is not None


def is_latin(key: str) -> bool:
    """Whether a key is ASCII with a letter in it, as `you` and `1d10t` are."""
    return key.isascii() and key.islower()


def joined(keys: Iterable[str]) -> str:
    """Words as a text, with no spaces beside Han characters."""
    return _BESIDE_HAN.sub("", " ".join(keys))


def split_words(text: str, ranks: Mapping[str, int]) -> list[Word]:
    """`ranks` orders the known words, commonest first; it tells where runs of letters divide."""
    words: list[Word] = []
    done = 0
    for literal in find_literals(text):
        if not _spells_a_word(text[literal.start : literal.end].lower(), literal.kind, ranks):
            words += _split_prose(text, done, literal.start, ranks)
            words += _split_literal(text, literal, ranks)
            done = literal.end
    words += _split_prose(text, done, len(text), ranks)
    runs = scaffolded(text)
    return list(_past_scaffolding(words, runs, ranks)) if runs else words


def _spells_a_word(written: str, kind: LiteralKind, ranks: Mapping[str, int]) -> bool:
    """`@sshole` is no mention, and `d3fec8ed` no hash. But `1d10` is always a roll."""
    if kind is LiteralKind.NOTES:
        return is_mostly_words(outline("".join(filter(str.isalpha, written))), ranks)
    return kind is not LiteralKind.DICE and undo_leet(written) in ranks


def _past_scaffolding(
    words: list[Word], runs: list[Scaffolded], ranks: Mapping[str, int]
) -> Iterator[Word]:
    signs, done = {sign for run in runs for sign in run.signs}, 0
    ends = {word.end for word in words}
    chopped = {r.start: r for r in runs if r.joined in ranks and r.joined[3:] and r.end in ends}
    for word in words:
        if (run := chopped.get(word.start)) and not word.literal:
            yield Word(run.joined, run.start, done := run.end, spaced=True)
        elif word.start >= done:
            yield word._replace(noise=True) if word.start in signs and _is_bare(word) else word


def _is_bare(sign: Word) -> bool:
    """It is no part of a word or of an address."""
    return sign.key in f"[]{PARTICLES}" or not (sign.literal or any(map(str.isalnum, sign.key)))


def _split_literal(text: str, literal: Literal, ranks: Mapping[str, int]) -> Iterator[Word]:
    """A link's host counts, and so do real words in a path or a code: nothing can hide there."""
    for piece in _LITERAL_PIECE.finditer(text, literal.start, literal.end):
        key = key_of(piece[1] or piece[0])
        readable = _READABLE.fullmatch(piece[0]) or (
            is_latin(key) and len(key) > 4 and undo_leet(key) in ranks
        )
        if literal.host:
            start, end = literal.host
            # The slash that starts a path tells a link to a page from a bare address.
            noise = piece.start() < start or (piece.start() > end and not readable)
        else:
            noise = literal.kind in _MEANINGLESS and not readable
        word = Word(key, *piece.span(), literal=True, noise=noise)
        in_host = literal.host and piece.start() < literal.host[1]
        is_long = len(key) > _LONGEST_UNPARTED and not in_host and key.isalpha()
        if is_long and key not in ranks and len(parts := _part(word, piece[0], ranks)) > 1:
            yield from (part._replace(literal=True) for part in parts)
        else:
            yield word


def _split_prose(text: str, start: int, end: int, ranks: Mapping[str, int]) -> list[Word]:
    if end == len(text) and "*" in text and (at := correcting_star(text, ranks)) and at >= start:
        star = Word("*", at, at + 1, literal=True, noise=True)
        return _split_around([star], text, start, end, ranks)
    if not _EDGE_HINT.search(text, start, end):
        return _split_either_way(text, start, end, ranks)
    signed = (
        Word(key, *run.span(), spaced=True)
        for run in _WITH_SIGNS.finditer(text, start, end)
        if (key := _completed(run[0].lower(), ranks))
    )
    return _split_around(signed, text, start, end, ranks)


def _split_either_way(text: str, start: int, end: int, ranks: Mapping[str, int]) -> list[Word]:
    words = _split_plain(text, start, end, ranks)
    odd = [w for w in words if w.key not in ranks and w.key[2:] and w.key[::-1] in ranks]
    if len(odd) < FEWEST_BACKWARDS or not (runs := backward_runs(text, start, end, ranks)):
        return words
    turned = (Word(run[0].lower()[::-1], *run.span(), spaced=len(run[0]) > 1) for run in runs)
    return _split_around(turned, text, start, end, ranks)


def _completed(run: str, ranks: Mapping[str, int]) -> str | None:
    """The known word that needs the signs at the edge of `run`. `80+` and `+its` are none."""
    if _WORD.fullmatch(run) or run.strip(_SIGNS).isdigit() or run.lstrip(_SIGNS) in ranks:
        return None
    if run[:-1] in ranks or run[1:] == "++":
        return None
    return next((word for word in leet_readings(run) if word in ranks), None)


def _split_around(
    found: Iterable[Word], text: str, start: int, end: int, ranks: Mapping[str, int]
) -> list[Word]:
    words: list[Word] = []
    for word in found:
        words += [*_split_plain(text, start, word.start, ranks), word]
        start = word.end
    return words + _split_plain(text, start, end, ranks)


def _split_plain(text: str, start: int, end: int, ranks: Mapping[str, int]) -> list[Word]:
    words: list[Word] = []
    for match in _WORD.finditer(text, start, end):
        kind = match.lastgroup
        if kind is None:
            written = match[0]
            word = Word(key_of(written), *match.span(), written.istitle())
            if len(written) >= _SHORTEST_PADDED and word.key not in ranks and ranks:
                words += _part(word, written, ranks)
            else:
                words.append(word)
        elif kind == "han":
            first, last = match.span()
            words += map(Word, map(key_of, match[0]), range(first, last), count(first + 1))
        elif kind == "spaced":
            words += _split_spaced(text, *match.span(), ranks)
        else:
            span = match.span(kind if kind == "framed" else 0)
            words.append(Word(key_of(match[kind]), *span, spaced=kind == "toned"))
    return words


def _part(word: Word, written: str, ranks: Mapping[str, int]) -> list[Word]:
    cuts = cuts_of(written, word.key, ranks) if len(word.key) == len(written) else []
    parts = [Word(word.key[a:b], word.start + a, word.start + b) for a, b in cuts if a < b]
    return parts or [word]


@lru_cache(maxsize=1 << 16)
def key_of(written: str) -> str:
    if _LETTER.search(written):
        # The networks know a word that ends in stars best.
        return _END_MASKS.sub(lambda run: "*" * len(run[0]), anyascii(written).lower()) or written
    compatible = unicodedata.normalize("NFKC", written).lower()
    return compatible if len(compatible) == len(written) else written


def _split_spaced(text: str, start: int, end: int, ranks: Mapping[str, int]) -> list[Word]:
    words = list(_join_spaced(list(_LETTER.finditer(text, start, end)), ranks))
    masked = [Word(key_of(each[0]), *each.span()) for each in _MASKED.finditer(text, start, end)]
    spells_one = len(words) == 1 and len(words[0].key) > 3 and words[0].key in ranks
    if not masked or spells_one or _FORMULA.search(text, start, end):
        return words
    return _split_around(masked, text, start, end, ranks)


def _join_spaced(letters: list[regex.Match[str]], ranks: Mapping[str, int]) -> Iterator[Word]:
    joined = "".join(key_of(letter[0])[0] for letter in letters)
    plain = undo_leet(joined)
    gaps = [before.string[before.end() : after.start()] for before, after in pairwise(letters)]
    is_word = len(joined) >= _SURELY_SPACED or plain.lstrip("a") in ranks or plain in ranks
    cuts = []
    if is_word and not joined.isdigit():
        cuts = cuts_at_wide_gaps(plain, list(map(len, gaps)), ranks) or cheapest_cuts(plain, ranks)
    is_sure = any(end - start > 3 and plain[start:end] in ranks for start, end in cuts)
    if not cuts or (not is_sure and _are_figures(joined, gaps)):
        yield from (Word(key_of(letter[0]), *letter.span()) for letter in letters)
        return
    for start, end in cuts:
        key = plain[start:end] if plain[start:end] in ranks else joined[start:end]
        span = letters[start].start(), letters[end - 1].end()
        yield Word(key, *span, spaced=end - start > 1 and is_latin(key))


def _are_figures(letters: str, gaps: list[str]) -> bool:
    """A score, a list or a formula has several kinds of gap: a 5/5, 1.A 2.B, f(a, g)."""
    signs = set(map(str.strip, gaps))
    return len(signs) > 1 and not (letters.isalpha() and signs.isdisjoint("=("))
