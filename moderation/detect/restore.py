"""TextShield's first stage: undo disguises, by choosing a reading for every word in one pass."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from moderation.detect import bundle
from moderation.detect.readings import DELETE, JOIN, KEEP, SLOTS, Readings, join_end
from moderation.detect.runtime import Network
from moderation.detect.vocabulary import Ids
from moderation.detect.windows import OVERLAP, SPARE, by_length, windows
from moderation.detect.word_pairs import WordPairs
from moderation.text.fold import Folded, fold
from moderation.text.script import is_traditional, traditional
from moderation.text.words import Word, is_han, is_latin, split_words

_SUSPECT = 0.6  # a word looks disguised when its chance of being meant as written is below this


class Edit(NamedTuple):
    start: int
    end: int
    replacement: str


@dataclass(frozen=True, kw_only=True, slots=True)
class Restoration:
    """Positions are those of the folded text."""

    folded: Folded
    written: list[Word]
    words: list[Word]  # with their disguises undone
    sources: Sequence[int]  # for each of `words`, its row in `readings` and `chances`
    readings: Ids
    chances: NDArray[np.float32]
    disguised: list[bool]  # for each of `words`: it was changed, or nearly, or follows filler
    edits: list[Edit]

    def text(self) -> str:
        """In the writer's own script, which is no disguise."""
        written = self.folded.unsimplified
        in_traditional = written is not None and is_traditional(written)
        text = written if written and in_traditional else self.folded.text
        pieces: list[str] = []
        done = 0
        for start, end, replacement in self.edits:
            between = text[done:start]
            # Pinyin needs spaces, and the characters that it stands for do not.
            if not (between == " " and pieces and _both_han(pieces[-1], replacement)):
                pieces.append(between)
            pieces.append(traditional(replacement) if in_traditional else replacement)
            done = end
        return "".join(pieces) + text[done:]

    def without(self, positions: Container[int]) -> "Restoration":
        """Leave the words at `positions` as they were written, and hide them from classifiers."""
        kept = [word.start not in positions for word in self.words]
        return replace(
            self,
            words=list(compress(self.words, kept)),
            sources=list(compress(self.sources, kept)),
            disguised=list(compress(self.disguised, kept)),
            edits=[edit for edit in self.edits if edit.start not in positions],
        )

    def disguises(self) -> list[tuple[int, int]]:
        """The stretches that folding or the restorer changed."""
        changed = [(edit.start, edit.end) for edit in self.edits]
        if self.folded.text != self.folded.original:
            changed += [
                (word.start, word.end)
                for word in self.words
                if self.folded.was_disguised(word.start, word.end)
            ]
        return changed


class Restorer:
    def __init__(self, model: bundle.Bundle, readings: Readings, word_pairs: WordPairs) -> None:
        self._readings = readings
        self._network = Network(model.read(bundle.RESTORER))
        self._word_pairs = word_pairs
        self._confidence = model.manifest.cascade.restore_confidence

    def restore(self, texts: Sequence[str]) -> list[Restoration]:
        folded = [fold(text) for text in texts]
        written = [split_words(each.text, self._readings.vocabulary.ids) for each in folded]
        # All the words stand in one array, with an empty row before and after each text.
        *starts, end = accumulate((len(words) + 1 for words in written), initial=1)
        readings, chances = np.zeros((end, SLOTS), np.int32), np.zeros((end, SLOTS), np.float32)
        chances[:, KEEP] = 1
        parts = [(text, part) for text, words in enumerate(written) for part in windows(len(words))]
        for batch in by_length([len(part) for _, part in parts], spare=SPARE):
            chosen = [parts[index] for index in batch]
            slots, scored = self._score([written[text][p.start : p.stop] for text, p in chosen])
            for row, (text, part) in enumerate(chosen):
                # A later window takes over only where it sees a word's whole context.
                taken = slice(OVERLAP // 2 if part.start else 0, len(part))
                rows = slice(starts[text] + part.start + taken.start, starts[text] + part.stop)
                readings[rows], chances[rows] = slots[row, taken], scored[row, taken]
        self._word_pairs.rescore(readings, chances)
        choices = np.where(chances.max(1) >= self._confidence, chances.argmax(1), KEEP).tolist()
        suspects = (chances[:, KEEP] < _SUSPECT).tolist()
        return [
            self._apply(each, words, readings[rows], chances[rows], choices[rows], suspects[rows])
            for each, words, start in zip(folded, written, starts, strict=True)
            for rows in [slice(start, start + len(words))]
        ]

    def _score(self, texts: list[list[Word]]) -> tuple[Ids, NDArray[np.float32]]:
        features = self._readings.vocabulary.encode([[word.key for word in t] for t in texts])
        slots = self._readings.encode(texts)
        [log_chances] = self._network(features=features, readings=slots)
        return slots, np.exp(log_chances)

    def _apply(
        self,
        folded: Folded,
        written: list[Word],
        readings: Ids,
        chances: NDArray[np.float32],
        choices: list[int],
        suspects: list[bool],
    ) -> Restoration:
        words, sources, disguised, edits = [], [], [], []
        after_filler = False
        for place, word, changed in self._chosen(written, readings, choices):
            if changed:
                cased = _cased_like(folded.text[word.start : word.end], word.key)
                edits.append(Edit(word.start, word.end, cased))
            # "sb" stands for 傻逼, which the classifier reads as two words.
            apart = changed and (not word.key or is_han(word.key))
            for part in [word._replace(key=key) for key in word.key] if apart else [word]:
                words.append(part)
                sources.append(place)
                disguised.append(changed or after_filler or suspects[place])
            after_filler = not word.key
        return Restoration(
            folded=folded,
            written=written,
            words=words,
            sources=sources,
            readings=readings,
            chances=chances,
            disguised=disguised,
            edits=edits,
        )

    def _chosen(
        self, written: list[Word], readings: Ids, choices: list[int]
    ) -> Iterator[tuple[int, Word, bool]]:
        """Each word's place, its reading (an empty key if deleted), and whether that is new."""
        taken = -1
        for place, (word, choice) in enumerate(zip(written, choices, strict=True)):
            if place <= taken:
                continue
            if choice == KEEP:
                was_spaced = word.end - word.start > len(word.key) and is_latin(word.key)
                yield place, word, was_spaced
            elif choice == DELETE:
                yield place, word._replace(key=""), True
            else:
                taken = join_end(written, place) if choice == JOIN else place
                key = self._readings.word(readings[place, choice])
                yield place, word._replace(key=key, end=written[taken].end), True


def _both_han(before: str, after: str) -> bool:
    return bool(before and after) and is_han(before[-1]) and is_han(after)


def _cased_like(written: str, key: str) -> str:
    if written.isupper():
        return key.upper()
    return key.capitalize() if written[0].isupper() else key
