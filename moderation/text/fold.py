"""Undo the Unicode tricks and chat markup that leave a text looking the same to a reader."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import regex
from anyascii import anyascii

from moderation.text.alphabets import FONTS, FONTS_HINT, REGIONAL_RUN, unless_flags
from moderation.text.markup import MARKUP, MARKUP_HINT, STYLES, STYLES_HINT, Rewrite, nothing
from moderation.text.script import HAN_RUN, simplified

# No letter is composed of more code points. Normalising a longer run of marks takes quadratic time.
_MOST_COMPOSED = 4


@dataclass(frozen=True, slots=True)
class Folded:
    """A text whose character `i` came from `original[starts[i]:ends[i]]`."""

    original: str
    text: str
    starts: Sequence[int]
    ends: Sequence[int]
    unsimplified: str | None = None  # `text` with its traditional characters, if it had any

    def origin(self, start: int, end: int) -> tuple[int, int]:
        """Where `text[start:end]` stands in the original."""
        return self.starts[start], self.ends[end - 1]

    def place_of(self, start: int, end: int) -> tuple[int, int]:
        """Where `original[start:end]` stands in the text."""
        return bisect_right(self.ends, start), bisect_left(self.starts, end)

    def was_disguised(self, start: int, end: int) -> bool:
        """Whether folding did more to this stretch than compose accents and simplify script."""
        written = self.original[slice(*self.origin(start, end))]
        folded = self.text[start:end]
        if written == folded:
            return False
        if len(written) > _MOST_COMPOSED * len(folded):
            return True
        composed = unicodedata.normalize("NFC", written)
        return simplified(composed) != simplified(folded)

    def sub(
        self, pattern: regex.Pattern[str], rewrite: Rewrite, *, reverses: bool = False
    ) -> "Folded":
        """Like `pattern.sub`, keeping the map back to the original."""
        pieces: list[str] = []
        starts: list[int] = []
        ends: list[int] = []
        done = 0
        for match in pattern.finditer(self.text):
            replacement = rewrite(match)
            if replacement == match[0]:
                continue
            start, end = match.span()
            pieces += self.text[done:start], replacement
            starts += self.starts[done:start]
            ends += self.ends[done:start]
            # A replacement that is as long as the match, or a part of it, keeps exact positions.
            offset = 0 if len(replacement) == end - start else match[0].find(replacement)
            if offset >= 0 and not reverses:
                kept = slice(start + offset, start + offset + len(replacement))
                starts += self.starts[kept]
                ends += self.ends[kept]
            else:
                starts += [self.starts[start]] * len(replacement)
                ends += [self.ends[end - 1]] * len(replacement)
            done = end
        if not pieces:
            return self
        text = "".join(pieces) + self.text[done:]
        return Folded(
            self.original, text, [*starts, *self.starts[done:]], [*ends, *self.ends[done:]]
        )


def fold(text: str) -> Folded:
    folded = Folded(text, text, range(len(text)), range(1, len(text) + 1))
    if _DRAWN_HINT.search(text):
        folded = folded.sub(_DRAWN, lambda match: _DRAWINGS[match[0]])
    if MARKUP_HINT.search(text):
        for pattern, rewrite in STYLES + MARKUP if STYLES_HINT.search(text) else MARKUP:
            folded = folded.sub(pattern, rewrite)
    if _ODD_CHARACTER.search(folded.text):
        if _SURELY_TURNED.search(folded.text):
            folded = folded.sub(_TURNED_WORDS, _upright, reverses=True)
        if FONTS_HINT.search(folded.text):
            for pattern, rewrite in FONTS:
                folded = folded.sub(pattern, rewrite)
        for pattern, rewrite in _UNICODE_TRICKS:
            folded = folded.sub(pattern, rewrite)
        folded = _fold_look_alikes(folded)
    if _STRETCHED_HINT.search(folded.text):
        folded = folded.sub(_STRETCHED, nothing)
    if not folded.text.isascii():
        if " " in folded.text:
            folded = folded.sub(_SPACED_HAN, nothing)
        if (simple := simplified(folded.text)) != folded.text:
            return replace(folded, text=simple, unsimplified=folded.text)
    return folded


def _upright(run: regex.Match[str]) -> str:
    is_turned = _SURELY_TURNED.search(run[0]) and len(set(run[0]).intersection(_TURNED)) > 1
    return run[0][::-1].translate(_UPRIGHT) if is_turned else run[0]


def _composed(match: regex.Match[str]) -> str:
    """Keep the marks that make a real letter, such as Vietnamese ones; drop decoration."""
    letter = unicodedata.normalize("NFC", match[0][: _MOST_COMPOSED + 1])
    return letter if len(letter) == 1 else match[0][0]


def _plain_letter(match: regex.Match[str]) -> str:
    return _plain(match[0])


@lru_cache(maxsize=8192)
def _plain(sign: str) -> str:
    plain = unicodedata.normalize("NFKC", sign)
    if plain == sign and not HAN_RUN.match(plain):
        plain = anyascii(plain)
    plain = plain.strip("()")
    # One sign can stand for a whole phrase, which is no disguise.
    return plain if plain.isalnum() and len(plain) <= 3 else sign


@lru_cache(maxsize=4096)
def _latin_twin(letter: str) -> str | None:
    # Imported here because loading Unicode's table takes time that most posts do not need.
    from confusable_homoglyphs.confusables import confusables_data

    for form in (letter, letter.upper()):
        for twin in confusables_data.get(form, ()):
            plain = anyascii(twin["c"])
            if len(plain) == 1 and plain.isalpha() and _LATIN.fullmatch(twin["c"]):
                # Unicode files every plain upright stroke under "l".
                plain = "i" if plain == "l" and form.isupper() else plain
                return plain.upper() if letter.isupper() else plain.lower()
    return None


def _fold_look_alikes(folded: Folded) -> Folded:
    """Make Latin the foreign letters inside Latin words, and leave real foreign words alone."""
    foreign = set(_FOREIGN_LETTER.findall(folded.text))
    if not foreign:
        return folded
    all_borrowed = bool(_LATIN.search(folded.text)) and all(map(_latin_twin, foreign))
    if all_borrowed and not foreign.isdisjoint(_PLAINLY_CYRILLIC):
        all_borrowed = not _is_foreign_prose(folded.text)

    def rewrite(match: regex.Match[str]) -> str:
        if not (all_borrowed or _LATIN.search(match[0])):
            return match[0]
        return _FOREIGN_LETTER.sub(lambda letter: _latin_twin(letter[0]) or letter[0], match[0])

    return folded.sub(_ALPHABETIC_WORD, rewrite)


def _is_foreign_prose(text: str) -> bool:
    """No word mixes scripts, and Latin words are not the most: "у вас есть Steam"."""
    words = _ALPHABETIC_WORD.findall(text)
    latin = list(filter(_LATIN.search, words))
    return 2 * len(latin) <= len(words) and not any(map(_FOREIGN_LETTER.search, latin))


_PLAINLY_CYRILLIC = "вгикмнптшья"  # each has a Latin twin, but a poor one
_SPACED_HAN = regex.compile(r"(?<=(?<!\p{Han})\p{Han}) (?=\p{Han}(?!\p{Han}))")
_STRETCHED_HINT = re.compile(r"(.)\1\1\1")
# The restorer undoes a short stretch; a long one would split its word.
_STRETCHED = regex.compile(r"([a-zA-Z])\1{7}\K\1+")
_LATIN = regex.compile(r"\p{Latin}")
_FOREIGN = r"\p{Cyrillic}\p{Greek}\p{Armenian}\p{Cherokee}\p{Coptic}\p{Lisu}\p{Canadian_Aboriginal}"
_FOREIGN_LETTER = regex.compile(f"[{_FOREIGN}]")
_ALPHABETIC_WORD = regex.compile(rf"[\p{{Latin}}{_FOREIGN}]+")

_DRAWINGS = {
    "|-|": "h",
    "|<": "k",
    "/\\/\\": "m",
    "/\\/": "n",
    "/\\": "a",
    "(_)": "u",
    "|_|": "u",
    "()": "o",
    "\\/\\/": "w",
    "|\\/|": "m",
    "|\\|": "n",
    "(": "c",
    "<": "c",
}
_DRAWN_HINT = re.compile(r"[|\\]|\(_?\)|[(<][hkHK]")
# Code and addresses end words in these signs too, so most need a letter on both sides.
_DRAWN = regex.compile(
    r"(?<=[a-zA-Z])\L<any>(?=[a-zA-Z])|(?<=[a-zA-Z])\L<odd>|\L<odd>(?=[a-zA-Z])"
    # A bracket that nothing closes is the c of ck or tch, as in di(k.
    r"|(?i:(?<=[a-z][iou])[(<](?=k)|(?<=[a-z]it)[(<](?=h))(?![^(<]{0,80}[)>])",
    any=[drawing for drawing in _DRAWINGS if len(drawing) > 1],
    odd=[drawing for drawing in _DRAWINGS if len(drawing) > 2 and drawing != "(_)"],
)

_TURNED = "ɐɔǝɟƃɓɥᴉıɾʞןɯɹʇʌʍʎ∀Ɔᗡ⅁פƎℲ˥⅂Ԁ┴⊥∩Λ⅄"
_UPRIGHT = str.maketrans(f"{_TURNED}qpudbn˙¡¿',", "acefgghiijklmrtvwyACDGGEFLLPTTUVYbdnpqu.!?,'")
_SURELY_TURNED = re.compile("[ʇʞƃᴉǝ]")  # phonetic script uses most of the others
# A word with any other letter stands upright, and ends the run.
_TURNED_WORDS = regex.compile(
    rf"(?<!\w)(?:[{_TURNED}qpudbnlosxzHINOSXZ]++(?!\w)[ ˙¡¿',]{{0,3}})+(?<! )"
)

_ODD_CHARACTER = re.compile(r"[^\t\n\r -~一-鿿，。！？、：；“”‘’（）《》【】…—]")
_UNICODE_TRICKS: list[tuple[regex.Pattern[str], Rewrite]] = [
    # A right-to-left override shows its run backwards.
    (
        regex.compile(r"\u202e([^\n\r\x1c-\x1e\x85\u2029-\u202e\u2066-\u2069]+)"),
        lambda match: match[1][::-1],
    ),
    # An invisible sign keeps two regional letters from making a flag, so it must still be there.
    (REGIONAL_RUN, unless_flags),
    # Emoji and joined scripts need their joiners and selectors; no other invisible sign stays.
    (
        regex.compile(
            r"(?V1)[\p{DI}\p{Cc}\p{Cs}\u2800\ufffd--[\s\u200c\u200d\ufe0f\U000e0020-\U000e007f]]+"
        ),
        nothing,
    ),
    (
        regex.compile(r"(?V1)(?<![\p{ExtPict}\p{EMod}\p{Arabic}\p{Deva}\p{DI}--\p{Latin}])\p{DI}+"),
        nothing,
    ),
    (
        regex.compile(
            r"(?V1)[[\p{NFKC_QC=N}&&[\p{L}\p{N}\p{So}]]--[™℃℉㎀-㏟²³ªº¼½¾\p{Thai}\p{Lao}\p{Arabic}]]"
            r"|[\p{Block=Phonetic_Extensions}ɢɪʟɴʀʏʙʜꜰꜱ🅐-🅩🅰-🆉]"
        ),
        _plain_letter,
    ),
    (regex.compile(r"(?V1)[\p{Latin}\p{Han}\p{P}\s\d][\p{M}\p{DI}]+"), _composed),
]
