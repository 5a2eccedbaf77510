"""What each network is shown and how its answers are marked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from moderation.detect.links import LINKS, Link
from moderation.detect.readings import DELETE, JOIN, KEEP, Readings
from moderation.detect.second_opinion import to_pieces
from moderation.detect.vocabulary import PADDING, UNKNOWN
from moderation.detect.windows import WINDOW_WORDS, by_length
from moderation.domain.verdicts import Language
from moderation.lab.training.corpus import Example
from moderation.lab.training.disguise import Disguised, Disguiser
from moderation.lab.training.fit import label_loss
from moderation.lab.training.material import Lexicon
from moderation.lab.training.networks import ClassifierNetwork, RestorerNetwork
from moderation.lab.training.pretrained import SecondOpinionNetwork, padded
from moderation.lab.training.translator import TranslatorNetwork
from moderation.text.words import is_han

_UNMARKED = -100
_SURROUNDED = 0.1
_FORGOTTEN = 0.08
_FALSE_MARKS = 0.003
_MISSED_BUT_MARKED = 0.4
_PIECES_AT_ONCE = 480


@dataclass(frozen=True)
class Lessons:
    readings: Readings
    lexicon: Lexicon
    disguiser: Disguiser

    def to_restore(self, batch: Sequence[Example], rng: Random) -> list[Disguised]:
        return [self._shown(example, rng, harmful=0.75, harmless=0.4) for example in batch]

    def translator_loss(
        self, network: TranslatorNetwork, batch: Sequence[Example], rng: Random
    ) -> Tensor:
        meant = nn.functional.pad(self.features(batch)[..., 0], (0, 1))
        # The first padding is the end of the text, which it must write too.
        marked = nn.functional.pad(meant != PADDING, (1, -1), value=True)
        chances: Tensor = network(self.features(self.to_restore(batch, rng)), meant)
        return -chances[marked].sum() / 256

    def restorer_loss(
        self, network: RestorerNetwork, batch: Sequence[Example], rng: Random
    ) -> Tensor:
        shown = self.to_restore(batch, rng)
        features = self.features(shown)
        slots = self.readings.encode([text.words for text in shown])
        answers = np.full(slots.shape[:2], _UNMARKED)
        for row, (example, text) in enumerate(zip(batch, shown, strict=True)):
            answers[row, : len(text.words)] = self._answers(text, slots[row])
            if not example.harmless and example.source != "material":
                # Real harmful posts come with disguises of their own, which have no known answer.
                untouched = np.array([meant is None for meant in text.meant])
                own = slots[row, : len(untouched)]
                suspect = (own[:, KEEP] // LINKS == UNKNOWN) & untouched
                suspect &= own[:, KEEP] % LINKS != Link.KEEP_NAME
                answers[row, : len(untouched)][suspect] = _UNMARKED
        chances = network(features, torch.from_numpy(slots))
        marks = torch.from_numpy(answers).flatten()
        return nn.functional.nll_loss(chances.flatten(0, 1), marks, reduction="sum") / 256

    def plain_loss(self, network: ClassifierNetwork, batch: Sequence[Example], _: Random) -> Tensor:
        """On the texts as they are, as TextShield trains its classifiers."""
        return label_loss(network(self.features(batch))[0][:, : len(batch[0].targets)], batch) / 64

    def classifier_loss(
        self, network: ClassifierNetwork, batch: Sequence[Example], rng: Random
    ) -> Tensor:
        shown = [self._shown(example, rng, harmful=0.35, harmless=0.3) for example in batch]
        features = self.features(shown)
        # Forgetting some meanings makes the network lean on sound and shape as well.
        meanings = features[..., 0]
        meanings[(torch.rand(meanings.shape) < _FORGOTTEN) & (meanings != 0)] = UNKNOWN
        logits, evidence = network(features)
        telling = torch.zeros_like(evidence)
        for row, (example, text) in enumerate(zip(batch, shown, strict=True)):
            for found, _ in self.lexicon.find(text.words) if example.harmful else ():
                telling[row, found.start : found.stop] = 1
        by_word = nn.functional.binary_cross_entropy_with_logits(evidence, telling, reduction="sum")
        # No source marks the harmful words, so the strongest one is held to the text's label.
        strongest = label_loss(evidence.amax(1, keepdim=True), batch)
        return (label_loss(logits, batch) + 0.15 * strongest + 0.05 * by_word) / 64

    def second_opinion_loss(
        self, network: SecondOpinionNetwork, batch: Sequence[Example], rng: Random
    ) -> Tensor:
        texts = self.pieces(network, batch, rng)
        # Texts with as many words can differ widely in pieces, and padding costs time.
        parts = by_length([text.shape[1] for text in texts], _PIECES_AT_ONCE)
        losses = [
            label_loss(network(*padded([texts[at] for at in part])), [batch[at] for at in part])
            for part in parts
        ]
        return torch.stack(losses).sum() / 32

    def pieces(
        self, network: SecondOpinionNetwork, batch: Sequence[Example], rng: Random
    ) -> list[NDArray[np.int64]]:
        """People mostly disguise what would get them caught, so a disguise is some evidence."""
        shown = (self._shown(example, rng, harmful=0.42, harmless=0.16) for example in batch)
        return [to_pieces(network.tokenizer, *_half_restored(text, rng)) for text in shown]

    def _shown(
        self, example: Example, rng: Random, *, harmful: float, harmless: float
    ) -> Disguised:
        """Harmless text is disguised too, or a network would learn that odd spelling is guilt."""
        chance = harmful if example.harmful else harmless
        if example.language is Language.OTHER or rng.random() >= chance:
            return Disguised(example.words, [None] * len(example.words))
        disguised = self.disguiser.disguise(example.words, rng)
        # One text full of filler would double the padding of its batch.
        longest = len(example.words) + 12
        if example.harmful and len(disguised.words) > longest:
            return self._shown(example, rng, harmful=harmful, harmless=harmless)
        return Disguised(disguised.words[:longest], disguised.meant[:longest])

    def features(self, shown: Sequence[Disguised | Example]) -> Tensor:
        keys = [[word.key for word in text.words] for text in shown]
        return torch.from_numpy(self.readings.vocabulary.encode(keys))

    def _answers(self, text: Disguised, slots: np.ndarray) -> list[int]:
        """The slot that undoes each word's disguise, or KEEP where none would."""
        answers: list[int] = []
        for place, meant in enumerate(text.meant):
            answer = KEEP
            if meant == "":
                joined = JOIN in answers[-2:]
                filler = not joined and slots[place, DELETE]
                answer = DELETE if filler else _UNMARKED
            elif meant is not None and meant in self.readings.vocabulary.ids:
                words = (slots[place] // LINKS).tolist()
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


def surrounded(examples: Sequence[Example], rng: Random) -> list[Example]:
    """Put harmless words around some examples, whose label they must not change."""
    padding: dict[Language, list[Example]] = {language: [] for language in Language}
    for example in examples:
        if example.harmless and len(example.words) < WINDOW_WORDS // 3:
            padding[example.language].append(example)

    def surround(example: Example) -> Example:
        others = padding[example.language]
        if not others or rng.random() >= _SURROUNDED:
            return example
        parts = [example, *rng.choices(others, k=rng.choice([1, 2, 3]))]
        rng.shuffle(parts)
        words = [word for part in parts for word in part.words]
        return replace(example, words=words) if len(words) <= WINDOW_WORDS else example

    return [surround(example) for example in examples]
