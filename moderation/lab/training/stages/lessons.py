"""What each network is shown."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

import numpy as np
from tokenizers import Tokenizer

from moderation.detect.bundle.vocabulary import UNKNOWN, Ids
from moderation.detect.classify.second_opinion import to_pieces
from moderation.detect.restore.readings import DELETE, JOIN, KEEP, Readings
from moderation.detect.restore.relations import RELATIONS, Relation
from moderation.detect.restore.restorer import Restorer
from moderation.domain.verdicts import Language
from moderation.lab.training.data.disguise import Disguised, Disguiser
from moderation.lab.training.data.examples import Example, as_text, targets_of
from moderation.lab.training.data.material import Lexicon
from moderation.lab.training.hardware import Arrays
from moderation.lab.training.networks import losses
from moderation.lab.training.networks.pretrained import padded
from moderation.lab.training.stages.fit import Lesson, most_pieces
from moderation.text.words import is_han

Examples = Sequence[Example]
_FALSE_MARKS = 0.003
_MISSED_BUT_MARKED = 0.4
_ATTACKED = 0.25  # the share of harmful rows that are disguised several times over
_ATTEMPTS = 4
_IN_PINYIN = 0.04  # of harmless and harmful rows alike
_FILLER = 12  # the most words that a disguise may add
_REALLY_RESTORED = 0.7


@dataclass(frozen=True)
class Lessons:
    readings: Readings
    lexicon: Lexicon
    disguiser: Disguiser

    def translator(self) -> Lesson[Examples]:
        def show(batch: Examples, rng: Random) -> Arrays:
            return self.features(self._to_restore(batch, rng)), self.features(batch)[..., 0]

        return Lesson(show, losses.translator)

    def restorer(self) -> Lesson[Examples]:
        def show(batch: Examples, rng: Random) -> Arrays:
            shown = self._to_restore(batch, rng)
            slots = self.readings.encode([text.words for text in shown])
            answers = np.full(slots.shape[:2], losses.UNMARKED)
            for row, (example, text) in enumerate(zip(batch, shown, strict=True)):
                answers[row, : len(text.words)] = self._answers(text, slots[row])
                if not example.harmless and not example.written:
                    # Real harmful posts have disguises of their own, with no known answer.
                    untouched = np.array([meant is None for meant in text.meant])
                    own = slots[row, : len(untouched)]
                    suspect = (own[:, KEEP] // RELATIONS == UNKNOWN) & untouched
                    suspect &= own[:, KEEP] % RELATIONS != Relation.KEEP_NAME
                    answers[row, : len(untouched)][suspect] = losses.UNMARKED
            return self.features(shown), slots, answers

        return Lesson(show, losses.restorer)

    def plain(self) -> Lesson[Examples]:
        """The texts as they are, as TextShield trains its classifiers."""
        return Lesson(lambda batch, _: (self.features(batch), targets_of(batch)), losses.plain)

    def classifier(self) -> Lesson[Examples]:
        def show(batch: Examples, rng: Random) -> Arrays:
            rows, shown = self._attacked(batch, rng, harmful=0.25, harmless=0.18)
            features = self.features(shown)
            telling, disguised = by_word = np.zeros((2, *features.shape[:2]), np.float32)
            for at, (row, text) in enumerate(zip(rows, shown, strict=True)):
                for found, _ in self.lexicon.find(text.words) if batch[row].harmful else ():
                    telling[at, found.start : found.stop] = 1
                # Real harmful posts have disguises of their own, which nothing marks.
                own = np.nan if batch[row].harmful and not batch[row].written else 0
                marks = [own if meant is None else 1 for meant in text.meant]
                disguised[at, : len(marks)] = marks
            return features, by_word, targets_of(batch), np.array(rows)

        return Lesson(show, losses.classifier)

    def second_opinion(self, tokenizer: Tokenizer, restorer: Restorer | None) -> Lesson[Examples]:
        """The real restorer knows these texts too well, so a worse one is imitated in turns."""

        def show(batch: Examples, rng: Random) -> Arrays:
            # People mostly disguise what would get them caught, so a disguise is some evidence.
            rows, shown = self._attacked(batch, rng, harmful=0.3, harmless=0.08)
            if restorer and rng.random() < _REALLY_RESTORED:
                restored = restorer.restore([as_text(text.words) for text in shown])
                texts = [(each.keys(), each.disguised) for each in restored]
            else:
                texts = [_half_restored(text, rng) for text in shown]
            longest = most_pieces(batch) + _FILLER
            pieces, marks = padded([to_pieces(tokenizer, *text)[:, :longest] for text in texts])
            return pieces, marks, targets_of(batch), np.array(rows)

        return Lesson(show, losses.second_opinion)

    def features(self, shown: Sequence[Disguised | Example]) -> Ids:
        return self.readings.vocabulary.encode([[word.key for word in t.words] for t in shown])

    def _to_restore(self, batch: Examples, rng: Random) -> list[Disguised]:
        return [self._shown(example, rng, harmful=0.75, harmless=0.22) for example in batch]

    def _attacked(
        self, batch: Examples, rng: Random, *, harmful: float, harmless: float
    ) -> tuple[list[int], list[Disguised]]:
        """Texts to show, and the row of the batch that each stands for."""
        rows, shown = [], []
        for row, example in enumerate(batch):
            attacked = example.harmful and rng.random() < _ATTACKED
            for chance in [1.0] * _ATTEMPTS if attacked else [harmful]:
                rows.append(row)
                shown.append(self._shown(example, rng, harmful=chance, harmless=harmless))
        return rows, shown

    def _shown(
        self, example: Example, rng: Random, *, harmful: float, harmless: float
    ) -> Disguised:
        """Harmless text is disguised too, or a network would learn that odd spelling is guilt."""
        if example.language is Language.CHINESE and rng.random() < _IN_PINYIN:
            return self.disguiser.in_pinyin(example.words, rng)
        chance = harmful if example.harmful else harmless
        if example.language is Language.OTHER or rng.random() >= chance:
            return Disguised(example.words, [None] * len(example.words))
        disguised = self.disguiser.disguise(example.words, rng)
        # One text full of filler would double the padding of its batch.
        longest = len(example.words) + _FILLER
        if example.harmful and len(disguised.words) > longest:
            return self._shown(example, rng, harmful=min(harmful, 0.9), harmless=harmless)
        return Disguised(disguised.words[:longest], disguised.meant[:longest])

    def _answers(self, text: Disguised, slots: np.ndarray) -> list[int]:
        """The slot that undoes each word's disguise, or KEEP where none would."""
        answers: list[int] = []
        for place, meant in enumerate(text.meant):
            answer = KEEP
            if meant == "":
                joined = JOIN in answers[-2:]
                filler = not joined and slots[place, DELETE]
                answer = DELETE if filler else losses.UNMARKED
            elif meant is not None and meant in self.readings.vocabulary.ids:
                words = (slots[place] // RELATIONS).tolist()
                wanted = self.readings.vocabulary.ids[meant]
                answer = words.index(wanted) if wanted in words else KEEP
            answers.append(answer)
        return answers


def _half_restored(text: Disguised, rng: Random) -> tuple[list[str], list[bool]]:
    """The keys and marks that a restorer would pass on, if it made the mistakes of a real one."""
    skill = rng.choice([0.1, 0.6, 0.9, 1.0])
    keys: list[str] = []
    marks: list[bool] = []
    after_filler = False
    for word, meant in zip(text.words, text.meant, strict=True):
        if meant is None:
            keys.append(word.key)
            marks.append(after_filler or rng.random() < _FALSE_MARKS)
        elif meant and rng.random() < skill:
            restored = list(meant) if is_han(meant) else [meant]
            keys += restored
            marks += [True] * len(restored)
        elif meant:
            keys.append(word.key)
            marks.append(after_filler or rng.random() < _MISSED_BUT_MARKED)
        after_filler = meant == ""
    return keys, marks
