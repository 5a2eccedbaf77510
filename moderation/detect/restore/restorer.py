"""TextShield's first stage: undo disguises, by choosing a reading for every word in one pass."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from moderation.detect.bundle.vocabulary import PADDING, Ids
from moderation.detect.restore.readings import DELETE, JOIN, KEEP, SLOTS, Readings, join_end
from moderation.detect.restore.relations import RELATIONS
from moderation.detect.restore.restoration import Restoration, Restoring, restoration
from moderation.detect.restore.word_pairs import WordPairs
from moderation.detect.runtime import Network
from moderation.detect.windows import OVERLAP, SPARE, by_length, windows
from moderation.text.words import Word, is_latin

Rows = NDArray[np.intp]
_LIKELY = 0.5
_POSSIBLE = 0.15  # enough for a reading that completes a word with a sure one
_PUNCTUATION = ".,。、…~!?;:"


class Restorer(Restoring):
    def __init__(
        self, network: bytes, readings: Readings, word_pairs: WordPairs, confidence: float
    ) -> None:
        super().__init__(readings.vocabulary)
        self._readings = readings
        self._network = Network(network)
        self._word_pairs = word_pairs
        self._confidence = confidence
        ids = self._vocabulary.ids
        self._punctuation = np.array([ids[sign] for sign in _PUNCTUATION if sign in ids])

    def undo(self, posts: Sequence[Restoration]) -> list[Restoration]:
        written = [post.written for post in posts]
        # All the words stand in one array, with an empty row before and after each text.
        *starts, end = accumulate((len(words) + 1 for words in written), initial=1)
        readings, chances = np.zeros((end, SLOTS), np.int32), np.zeros((end, SLOTS), np.float32)
        chances[:, KEEP] = 1
        parts = [(text, part) for text, words in enumerate(written) for part in windows(len(words))]
        for batch in by_length([len(part) for _, part in parts], spare=SPARE):
            own = [parts[index] for index in batch]
            slots, scored = self._score([written[text][p.start : p.stop] for text, p in own])
            for row, (text, part) in enumerate(own):
                # A later window takes over only where it sees a word's whole context.
                taken = slice(OVERLAP // 2 if part.start else 0, len(part))
                rows = slice(starts[text] + part.start + taken.start, starts[text] + part.stop)
                readings[rows], chances[rows] = slots[row, taken], scored[row, taken]
        self._word_pairs.rescore(readings, chances)
        choices = self._choose(readings, chances)
        return [
            restoration(post.folded, words, readings[rows], chances[rows], chosen)
            for post, words, start in zip(posts, written, starts, strict=True)
            for rows in [slice(start, start + len(words))]
            for chosen in [self._chosen(words, readings[rows], choices[rows])]
        ]

    def _choose(self, readings: Ids, chances: NDArray[np.float32]) -> list[int]:
        """Disguises come in runs, so beside a sure one a likely reading is enough."""
        other = chances[:, DELETE:].argmax(1) + DELETE
        chance = chances[np.arange(len(other)), other]
        [changed] = np.nonzero(chance >= self._confidence)
        choices = np.full(len(other), KEEP)
        if len(changed):
            written = readings[:, KEEP] // RELATIONS
            sure = self._evident(changed, other[changed] > JOIN, written)
            choices[sure] = other[sure]
            for side in (-1, 1):
                meant = readings[sure, other[sure]] // RELATIONS
                near = sure + side
                pair = meant, readings[near, other[near]] // RELATIONS
                completes = self._word_pairs.are_one_word(*pair[::side])
                taken = near[chance[near] >= np.where(completes, _POSSIBLE, _LIKELY)]
                choices[taken] = other[taken]
        chosen: list[int] = choices.tolist()
        return chosen

    def _evident(self, changed: Rows, replaced: NDArray[np.bool_], written: Ids) -> Rows:
        """A correct word such as 克服 stands for another only in a post with other disguises.

        Likewise, punctuation that parts no common word is filler only in such a post.
        """
        before, own, after = (written[changed + step] for step in (-1, 0, 1))
        one_word = self._word_pairs.are_one_word
        correct = replaced & (one_word(before, own) | one_word(own, after))
        correct |= ~replaced & np.isin(own, self._punctuation) & ~one_word(before, after)
        posts = (written == PADDING).cumsum()[changed]
        return changed[np.isin(posts, posts[~correct])]

    def _score(self, texts: list[list[Word]]) -> tuple[Ids, NDArray[np.float32]]:
        features = self._vocabulary.encode([[word.key for word in t] for t in texts])
        slots = self._readings.encode(texts)
        [log_chances] = self._network(features=features, readings=slots)
        return slots, np.exp(log_chances)

    def _chosen(
        self, written: list[Word], readings: Ids, choices: list[int]
    ) -> Iterator[tuple[int, Word]]:
        taken = -1
        for place, (word, choice) in enumerate(zip(written, choices, strict=True)):
            if place <= taken:
                continue
            if choice == KEEP or _ends_a_name(written, place):
                yield place, word
            elif choice == DELETE:
                yield place, word._replace(key="")
            else:
                taken = join_end(written, place) if choice == JOIN else place
                key = self._readings.word(readings[place, choice])
                yield place, word._replace(key=key, end=written[taken].end)


def _ends_a_name(written: list[Word], place: int) -> bool:
    """The signs of `C#` and `A++` hide nothing, unless a word follows at once."""
    sign, before, after = written[place], written[place - 1], written[place + 1 : place + 2]
    attached = before.end == sign.start and is_latin(before.key)
    return sign.key in ("#", "+") and attached and not (after and after[0].start == sign.end)
