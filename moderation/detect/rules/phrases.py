"""Find an admin's phrases in a post: as whole words, however they are disguised.

One automaton finds the stretches that sound or look like a phrase, in time that does not grow with
the list. `likeness` then tells a disguise from words that are innocently alike.
"""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import accumulate, groupby
from typing import Any, NamedTuple

from ahocorasick import Automaton

from moderation.detect.bundle.vocabulary import CACHED_WORDS, Vocabulary
from moderation.detect.restore.restoration import Restoration
from moderation.detect.restore.word_pairs import WordPairs
from moderation.detect.rules.likeness import (
    LONG_NUMBER,
    Likeness,
    Part,
    Stretch,
    has_pause,
    in_its_script,
    stands_alone,
)
from moderation.detect.rules.wording import (
    HAN,
    LIKE_LETTERS,
    PIECE,
    Wording,
    as_restored,
    as_written,
    lowered,
)
from moderation.domain.rules.entries import spellings
from moderation.text.fold import fold
from moderation.text.words import is_han

_PLAIN = re.compile(r"[a-z0-9]+(?: [a-z0-9]+)*")
_WORDS = re.compile(r"[^\W_]+(?: [^\W_]+)*")
_PUNCTUATED = re.compile(r"[^\W_].*[^\W_]")
_SYMBOL = re.compile(r"[^\w\s.,'’&/:;!?，。、：；！？-]")
# A star by itself, between two words, or beside a Han character. In "f*ck" it is a star.
_WILDCARD = re.compile(rf"(\*+ \*+|\*+ | \*+(?: |$)?|(?<=[{HAN}])\*+|\*+(?=[{HAN}]))")
_CENSORED = re.compile(r"(?<![*\w])[a-z]+\*\*")  # as in "f***", whose stars are only stars
_DOUBLED = re.compile(r"([a-z])\1")
_SHORTEST_PUNCTUATED = 5  # "s&m" is not "sm"
_SHORTEST_PLURAL = 5
_SHORTEST_DOUBLED = 7  # shorter words have real twins: "anal" and "annal"
_LONGEST_WITH_INITIALS = 6
_SKIPPED = 4  # the words or Han characters that a star by itself can stand for
_SYLLABLES = 0xF0000  # private code points stand for them


class Found(NamedTuple):
    phrase: str
    start: int  # in the folded text
    end: int
    is_sure: bool = True  # if not, it counts only in a post that the model finds harmful


class _Place(NamedTuple):
    """Where a part stands in a wording."""

    first: int
    last: int


class Phrases:
    def __init__(self, phrases: Iterable[str], vocabulary: Vocabulary, pairs: WordPairs) -> None:
        self._likeness = Likeness(vocabulary, pairs)
        codes = {name: chr(_SYLLABLES + n) for n, name in enumerate(vocabulary.content.syllables)}
        self._syllables = {name: code for name, code in codes.items() if len(name) > 1}
        spoken = {
            ord(sign): codes[name] for sign, name in vocabulary.pinyin.items() if is_han(sign)
        }
        self._sounds = LIKE_LETTERS | spoken
        self._pinyin = vocabulary.pinyin
        self._by_outline: dict[str, list[str]] = {}
        self._unstretched = lru_cache(CACHED_WORDS)(self._as_listed)
        parts: defaultdict[str, list[Part]] = defaultdict(list)
        signs: defaultdict[str, list[tuple[str, str | None]]] = defaultdict(list)
        for phrase in phrases:
            for spelling in spellings(phrase):
                text, script = _folded(spelling)
                if found := _parts(phrase, text, script):
                    for part in found:
                        for letters in (part.letters, *self._with_initials(part.letters)):
                            parts[letters.translate(self._sounds)].append(part)
                        self._note_words(part)
                elif text:
                    signs[text].append((phrase, script))
                if found and (text.isdigit() or not _WORDS.fullmatch(text)):
                    signs[text].append((phrase, script))
        self._parts, self._signs = _automaton(parts), _automaton(signs)

    def find(self, post: Restoration) -> list[Found]:
        text = lowered(post.folded.text)
        found: list[Found] = []
        if self._signs:
            found += self._sign_for_sign(post, text)
        if self._parts:
            for wording in self._wordings(post, text):
                found += self._in(wording, post, text)
        return list(dict.fromkeys(found))

    def _sign_for_sign(self, post: Restoration, text: str) -> Iterator[Found]:
        for last, (length, entries) in self._signs.iter(text):
            start, end = last + 1 - length, last + 1
            if stands_alone(text, start, end):
                for phrase, script in entries:
                    if in_its_script(script, post.folded, start, end):
                        yield Found(phrase, start, end)

    def _wordings(self, post: Restoration, text: str) -> list[Wording]:
        found = as_written(text)
        written = found[0]
        if self._by_outline and _DOUBLED.search(text):
            pieces = list(map(self._unstretched, written.pieces))
            if pieces != written.pieces:
                found.append(written.read_as(pieces))
        if not (text.isascii() or self._syllables.keys().isdisjoint(written.pieces)):
            found.append(written.read_as([self._syllables.get(p, p) for p in written.pieces]))
        if post.edits:
            sure, possible = self._likeness.trusted(post.edits, text)
            found += [as_restored(text, sure, is_sure=True)] if sure else []
            found += [as_restored(text, possible, is_sure=False)] if possible != sure else []
        return found

    def _in(self, wording: Wording, post: Restoration, text: str) -> Iterator[Found]:
        letters = "".join(wording.pieces)
        edges: list[int] = []
        begun: defaultdict[tuple[str, int], list[_Place]] = defaultdict(list)
        for last_sign, (length, parts) in self._parts.iter(letters.translate(self._sounds)):
            edges = edges or [0, *accumulate(map(len, wording.pieces))]
            start, end = last_sign + 1 - length, last_sign + 1
            first, last = bisect_right(edges, start) - 1, bisect_left(edges, end) - 1
            rest = letters[end : min(end + 2, edges[last + 1])]
            is_whole = not rest or (rest == "s" and length >= _SHORTEST_PLURAL)
            for part in parts:
                if not (part.open_start or edges[first] == start):
                    continue
                if not (part.open_end or is_whole):
                    continue
                before = begun[part.chain, part.number - 1] if part.number else None
                origin = first if before is None else _continued(before, first, part.skips)
                stretch = Stretch(wording, first, last, letters[start:end], start - edges[first])
                if origin is None or not self._likeness.holds(part, stretch, post, text):
                    continue
                if part.number and has_pause(Stretch(wording, origin, last, "", 0).gaps(text)):
                    continue
                if part.is_last:
                    yield Found(
                        part.phrase,
                        wording.spans[origin][0],
                        wording.spans[last][1],
                        wording.is_sure,
                    )
                else:
                    begun[part.chain, part.number].append(_Place(origin, last))

    def _with_initials(self, letters: str) -> Iterator[str]:
        """With one character in turn as the first letter of its pinyin: 傻b."""
        if 1 < len(letters) <= _LONGEST_WITH_INITIALS and all(map(is_han, letters)):
            for place, character in enumerate(letters):
                if syllable := self._pinyin.get(character):
                    yield letters[:place] + syllable[0] + letters[place + 1 :]

    def _note_words(self, part: Part) -> None:
        for word in part.words:
            if word.isascii():
                known = self._by_outline.setdefault(_outline(word), [])
                if word not in known:
                    known.append(word)

    def _as_listed(self, piece: str) -> str:
        """The word of a phrase that this one is drawn out from: "pineeeapple"."""
        if not piece.isascii() or self._likeness.is_word(piece):
            return piece
        own = _runs(piece)
        for word in self._by_outline.get(_outline(piece), ()):
            longer = [a for a, b in zip(own, _runs(word), strict=True) if a != b]
            if all(a >= b for a, b in zip(own, _runs(word), strict=True)) and (
                longer and max(longer) > (1 if len(word) >= _SHORTEST_DOUBLED else 2)
            ):
                return piece if piece.isdigit() else word
        return piece


def _continued(before: list[_Place], first: int, skips: int) -> int | None:
    """Where the phrase began, if its previous part ends near enough to this one."""
    near = (
        each for each in reversed(before[-_SKIPPED - 2 :]) if 0 < first - each.last <= skips + 1
    )
    return next((each.first for each in near), None)


@lru_cache(CACHED_WORDS)
def _outline(word: str) -> str:
    return "".join(sign for sign, _ in groupby(word.translate(LIKE_LETTERS)))


def _runs(word: str) -> list[int]:
    return [len(list(run)) for _, run in groupby(word.translate(LIKE_LETTERS))]


def _folded(phrase: str) -> tuple[str, str | None]:
    """As a post that holds it would be folded, and in its traditional characters if it has any."""
    if _PLAIN.fullmatch(phrase) and len(set(phrase)) * 3 > len(phrase):
        return phrase, None
    # Folding would take the stars of "*word*" for italics.
    core = phrase.strip("* ")
    folded, (before, _, after) = fold(core), phrase.partition(core) if core else ("", "", phrase)
    # Keyboards differ on whether an emoji such as ❤ ends in a variation selector.
    return lowered(before + folded.text + after).strip().removesuffix("\ufe0f"), folded.unsimplified


def _parts(phrase: str, text: str, script: str | None) -> list[Part]:
    """What stands between its wildcards. There is none if it must be found sign for sign."""
    cut = _WILDCARD.split(text.strip("* ")) if "*" in text else [text]
    texts, stars = cut[::2], [text[:1], *cut[1::2], text[-1:]]
    if _CENSORED.search(text) or not all(map(_can_vary, texts)):
        return []
    if len(texts) == 1 and _is_too_short(text):
        return []
    return [
        Part(
            phrase=phrase,
            chain=text,
            number=number,
            is_last=number == len(texts) - 1,
            words=(words := tuple(PIECE.findall(own))),
            letters="".join(words),
            script=script if len(texts) == 1 else None,
            open_start=before.endswith("*"),
            open_end=after.startswith("*"),
            skips=_SKIPPED if before == " * " or is_han(own) else 0,
        )
        for number, (own, before, after) in enumerate(zip(texts, stars, stars[1:], strict=False))
    ]


def _can_vary(text: str) -> bool:
    if _WORDS.fullmatch(text):
        return True
    is_long = sum(map(len, PIECE.findall(text))) >= _SHORTEST_PUNCTUATED
    return is_long and bool(_PUNCTUATED.fullmatch(text)) and not _SYMBOL.search(text)


def _is_too_short(text: str) -> bool:
    """For a disguise to be told from chance."""
    return len(text) == 1 or (text.isdigit() and len(text) < LONG_NUMBER)


def _automaton(entries: dict[str, Any]) -> Any:
    automaton = Automaton()
    for key, value in entries.items():
        automaton.add_word(key, (len(key), value))
    automaton.make_automaton()
    return automaton
