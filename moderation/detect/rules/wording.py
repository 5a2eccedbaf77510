"""The ways in which a post can be read for a phrase: each is a row of pieces of its text."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

from anyascii import anyascii

from moderation.detect.restore.restoration import Edit
from moderation.text.spelling import LEET

HAN = "\u3400-\u9fff\U00020000-\U0003ffff"
_LETTER = rf"[^\W_{HAN}]"
# One Han character, or a word. An apostrophe binds a contraction: "he'll" is not "hell".
PIECE = re.compile(rf"[{HAN}]|{_LETTER}+(?:['’](?:[sdmt]|ll|re|ve)(?!{_LETTER}))?")
_LEET_PIECE = re.compile(rf"[{HAN}]|[$@]{{0,3}}{_LETTER}+(?:[$@!|+]{{1,3}}{_LETTER}+)*\$*")
_STARRED_PIECE = re.compile(rf"[{HAN}]|{_LETTER}+(?:\*{{1,2}}{_LETTER}+)*")
_WITHOUT_DIGITS = re.compile(rf"[{HAN}]|[^\W\d_{HAN}]+")
_ODD = re.compile(r"[\d$@*|+']|![a-z]")
_LEET_SIGN = re.compile(r"[a-z0-9][$@]|[$@][a-z]|[a-z0-9][!|+]+[a-z0-9]")
_WEDGED_DIGIT = re.compile(r"[^\W\d_]\d|\d[^\W\d_]")
_STARRED = re.compile(r"[a-z]\*{1,2}[a-z]")
# Accented letters, and the signs that a phone or a Chinese keyboard types for plain ones.
_UNPLAIN = re.compile("[À-ɏḀ-ỿ‘’＃＄％＆＋＠]")
_POSSESSIVE = re.compile(r"'s\b")

# Each sign as the letter that it can stand for. A stroke can be either "i" or "l".
LIKE_LETTERS = str.maketrans(
    {sign: letter for letter, signs in LEET.items() for sign in signs} | dict.fromkeys("l1|", "i")
)


class Wording:
    """Most rows match nothing, so where their pieces stand is worked out only when asked."""

    def __init__(
        self,
        pieces: list[str],
        locate: Callable[[], list[tuple[int, int]]],
        *,
        is_sure: bool = True,
    ) -> None:
        self.pieces = pieces
        self.is_sure = is_sure  # if not, it takes what may be a real word for a disguise
        self._locate = locate
        self._spans: list[tuple[int, int]] | None = None

    @property
    def spans(self) -> list[tuple[int, int]]:
        """In the folded text."""
        if self._spans is None:
            self._spans = self._locate()
        return self._spans

    def read_as(self, pieces: list[str]) -> "Wording":
        return Wording(pieces, lambda: self.spans)


def lowered(text: str) -> str:
    """In lower case and without accents. Every character keeps its place."""
    if text.isascii():
        return text.lower()
    return _UNPLAIN.sub(lambda letter: _plain(letter[0]), text).lower()


@lru_cache(maxsize=1024)
def _plain(letter: str) -> str:
    plain = anyascii(letter)
    return plain if len(plain) == 1 else letter


def as_written(text: str) -> list[Wording]:
    """The first takes every symbol for filler. The others take some for letters, or digits too."""
    found = [_cut(PIECE, text)]
    if not _ODD.search(text):
        return found
    if _POSSESSIVE.search(text):
        found.append(_cut(PIECE, _POSSESSIVE.sub("  ", text)))
    if _LEET_SIGN.search(text):
        found.append(_cut(_LEET_PIECE, text))
    if _WEDGED_DIGIT.search(text):
        found.append(_cut(_WITHOUT_DIGITS, text))
    if _STARRED.search(text):
        starred = _cut(_STARRED_PIECE, text)
        found += [starred.read_as([p.replace("*", v) for p in starred.pieces]) for v in "aeiou"]
    return found


def as_restored(text: str, edits: Sequence[Edit], *, is_sure: bool) -> Wording:
    pieces, spans = [], []
    for piece, span in _with_edits(text, edits):
        pieces.append(piece)
        spans.append(span)
    return Wording(pieces, lambda: spans, is_sure=is_sure)


def _with_edits(text: str, edits: Sequence[Edit]) -> Iterator[tuple[str, tuple[int, int]]]:
    done = 0
    for start, end, replacement in [*edits, (len(text), len(text), "")]:
        yield from ((each[0], each.span()) for each in PIECE.finditer(text, done, start))
        yield from ((piece, (start, end)) for piece in PIECE.findall(replacement.lower()))
        done = end


def _cut(pattern: re.Pattern[str], text: str) -> Wording:
    return Wording(pattern.findall(text), lambda: [each.span() for each in pattern.finditer(text)])
