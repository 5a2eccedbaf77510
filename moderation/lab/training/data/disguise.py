"""Disguise training text as people do, and remember what each written word stands for."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random

from moderation.detect.restore.readings import Readings
from moderation.lab.stand_ins import FILLERS, stand_ins
from moderation.lab.training.data.material import Lexicon
from moderation.lab.training.data.reading_table import aligned
from moderation.lab.training.data.word_counts import WordCounts
from moderation.text.respell import respell
from moderation.text.words import Word, is_han, is_latin, split_words

# (the chance for a telling word, the chance for any other): aimed, light and heavy disguises
_STYLES = [(0.85, 0.02), (0.85, 0.02), (0.5, 0.1), (0.7, 0.35)]
_PINYIN_SHARES = (1, 1, 0.3)


@dataclass
class Disguised:
    words: list[Word] = field(default_factory=list)
    # For each word: None if untouched, "" if it is filler, or else the word that it stands for.
    meant: list[str | None] = field(default_factory=list)

    def add(self, word: Word, meant: str | None, *, touching: bool) -> None:
        start = self.words[-1].end + (not touching) if self.words else 0
        self.words.append(Word(word.key, start, start + 1, word.titled))
        self.meant.append(meant)


class Disguiser:
    def __init__(self, readings: Readings, lexicon: Lexicon, word_counts: WordCounts) -> None:
        self._lexicon = lexicon
        self._pinyin = readings.vocabulary.pinyin
        self._telling = word_counts.telling
        self._stand_ins = stand_ins(readings, word_counts.counts)

    def disguise(self, words: Sequence[Word], rng: Random) -> Disguised:
        telling_chance, other_chance = rng.choice(_STYLES)
        filler_chance = rng.choice([0, 0, 0, 0, 0.1, 0.3, 0.9])
        filler = rng.choice([rng.choice(FILLERS), None])
        entries = {found.start: (found, entry) for found, entry in self._lexicon.find(words)}
        in_entry = {place for found, _ in entries.values() for place in found}
        # A writer tends to stay with a few tricks.
        tricks = {kind: weight * rng.expovariate(1) ** 2 for kind, weight in _TRICKS.items()}
        result = Disguised()
        place = 0
        while place < len(words):
            word = words[place]
            touching = place > 0 and words[place - 1].end == word.start
            telling = place in in_entry or word.key in self._telling
            found, entry = entries.get(place, (range(0), ""))
            slang = self._lexicon.respellings.get(entry)
            if slang and rng.random() < telling_chance * (0.5 if is_han(entry) else 0.15):
                pieces, place = aligned(rng.choice(slang), entry), found.stop
            else:
                chosen = rng.random() < (telling_chance if telling else other_chance)
                written = self._respell(word.key, tricks, rng) if chosen else word.key
                pieces, place = [(written, word.key)], place + 1
            after_han = touching and is_han(word.key) and is_han(result.words[-1].key)
            if after_han and rng.random() < max(filler_chance, 0.08 * telling):
                result.add(Word(filler or rng.choice(FILLERS), 0, 0), "", touching=True)
            for written, meant in pieces:
                _write(result, written, meant, word.titled, touching)
        return result

    def in_pinyin(self, words: Sequence[Word], rng: Random) -> Disguised:
        """As someone types who has no Chinese keyboard, or as much of it as a restorer leaves."""
        share, result = rng.choice(_PINYIN_SHARES), Disguised()
        for word in words:
            written = self._pinyin.get(word.key, word.key) if rng.random() < share else word.key
            _write(result, written, word.key, word.titled, touching=False)
        return result

    def _respell(self, key: str, tricks: dict[str, float], rng: Random) -> str:
        if is_latin(key):
            written = respell(key, rng)
            return respell(written, rng) if rng.random() < 0.15 else written
        options = self._stand_ins.get(key)
        if not options:
            return key
        [kind] = rng.choices(list(options), [tricks[kind] for kind in options])
        return rng.choices(list(options[kind]), list(options[kind].values()))[0]


def _write(result: Disguised, written: str, meant: str, titled: bool, touching: bool) -> None:
    """Add `written` as the words that serving would split it into."""
    pieces = split_words(written, {}) if written != meant else []
    if not pieces:
        result.add(Word(meant, 0, 0, titled), None, touching=touching)
        return
    first = next(
        (place for place, piece in enumerate(pieces) if len(piece.key) > 1 or piece.key.isalnum()),
        0,
    )
    for place, piece in enumerate(pieces):
        result.add(
            piece._replace(titled=titled and place == 0),
            meant if place == first else "",
            touching=pieces[place - 1].end == piece.start if place else touching,
        )


_TRICKS = {
    "sound": 5.0,
    "shape": 3.0,
    "both": 4.0,
    "slang": 2.0,
    "pinyin": 1.2,
    "initial": 0.6,
    "split": 0.6,
}
