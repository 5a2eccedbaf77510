"""A post with its disguises undone, whichever restorer did it."""

from abc import ABC, abstractmethod
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from moderation.detect.bundle.vocabulary import Ids, Vocabulary
from moderation.detect.restore.readings import KEEP, SLOTS
from moderation.text.fold import Folded, fold
from moderation.text.script import is_traditional, traditional
from moderation.text.words import Word, is_han, split_words

SUSPECT = 0.4  # a word looks disguised when its chance of standing for another is above this


class Edit(NamedTuple):
    start: int
    end: int
    replacement: str


@dataclass(kw_only=True, slots=True)  # one is made for every post, and a frozen one takes longer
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

    def keys(self) -> list[str]:
        return [word.key for word in self.words]

    def text(self) -> str:
        """In the writer's own script, which is no disguise."""
        written = self.folded.unsimplified
        if not (written or self.edits):
            return self.folded.text
        in_traditional = written is not None and is_traditional(written, disguised=bool(self.edits))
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

    def edited(self) -> Folded:
        """The restored text in simplified script, with a map back to the folded one."""
        text, pieces, done = self.folded.text, [], 0
        starts: list[int] = []
        ends: list[int] = []
        for start, end, replacement in [*self.edits, Edit(len(text), len(text), "")]:
            pieces += [text[done:start], replacement]
            starts += [*range(done, start), *[start] * len(replacement)]
            ends += [*range(done + 1, start + 1), *[end] * len(replacement)]
            done = end
        return Folded(text, "".join(pieces), starts, ends)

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


class Restoring(ABC):
    """What every kind of restorer does."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary

    def restore(self, texts: Sequence[str]) -> list[Restoration]:
        return self.undo(list(map(self.as_written, texts)))

    def as_written(self, text: str) -> Restoration:
        """Folded and split, with no word read as another yet."""
        folded = fold(text)
        written = split_words(folded.text, self._vocabulary.ids)
        words = [word for word in written if not word.noise]
        readings, chances = _all_kept(len(written))
        return Restoration(
            folded=folded,
            written=written,
            words=words,
            sources=range(len(words)),
            readings=readings,
            chances=chances,
            disguised=[False] * len(words),
            edits=[],
        )

    @abstractmethod
    def undo(self, posts: Sequence[Restoration]) -> list[Restoration]:
        """Restore posts that are still as they were written."""


@lru_cache(256)
def _all_kept(words: int) -> tuple[Ids, NDArray[np.float32]]:
    sure = np.float32(1) * (np.arange(SLOTS) == KEEP)
    return np.broadcast_to(np.int32(0), (words, SLOTS)), np.broadcast_to(sure, (words, SLOTS))


def restoration(
    folded: Folded,
    written: list[Word],
    readings: Ids,
    chances: NDArray[np.float32],
    chosen: Iterable[tuple[int, Word]],
) -> Restoration:
    """`chosen` gives each word's place in `written` and its reading: an empty key if deleted."""
    suspects = (chances[:, KEEP] < 1 - SUSPECT).tolist()
    words, sources, disguised, edits = [], [], [], []
    after_filler = False
    for place, word in chosen:
        if word.noise:
            continue
        changed = word.spaced or word is not written[place]
        if not (changed or after_filler):  # as nearly every word is
            words.append(word)
            sources.append(place)
            disguised.append(suspects[place])
            continue
        if changed:
            cased = _cased_like(folded.text[word.start : word.end], word.key)
            edits.append(Edit(word.start, word.end, cased))
        # "sb" stands for 傻逼, which the classifier reads as two words.
        apart = changed and (not word.key or is_han(word.key))
        for part in [word._replace(key=key) for key in word.key] if apart else [word]:
            words.append(part)
            sources.append(place)
            disguised.append(True)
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


def _both_han(before: str, after: str) -> bool:
    return bool(before and after) and is_han(before[-1]) and is_han(after)


def _cased_like(written: str, key: str) -> str:
    if written.isupper():
        return key.upper()
    return key.capitalize() if written[0].isupper() else key
