"""What each network is shown and how its answers are marked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random

import numpy as np
import torch
from torch import Tensor, nn

from moderation.detect.links import LINKS, Link
from moderation.detect.readings import DELETE, JOIN, KEEP, Readings
from moderation.detect.vocabulary import UNKNOWN
from moderation.detect.windows import WINDOW_WORDS
from moderation.domain.verdicts import Language
from moderation.lab.training.corpus import Example
from moderation.lab.training.disguise import Disguised, Disguiser
from moderation.lab.training.fit import label_loss
from moderation.lab.training.material import Lexicon
from moderation.lab.training.networks import ClassifierNetwork, RestorerNetwork
from moderation.lab.training.pretrained import SecondOpinionNetwork

_UNMARKED = -100
_SURROUNDED = 0.1
_FORGOTTEN = 0.08


@dataclass(frozen=True)
class Lessons:
    readings: Readings
    lexicon: Lexicon
    disguiser: Disguiser

    def restorer_loss(
        self, network: RestorerNetwork, batch: Sequence[Example], rng: Random
    ) -> Tensor:
        shown = [self._shown(example, rng, harmful=0.75, harmless=0.4) for example in batch]
        features = self._features(shown)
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

    def classifier_loss(
        self, network: ClassifierNetwork, batch: Sequence[Example], rng: Random
    ) -> Tensor:
        shown = [self._shown(example, rng, harmful=0.35, harmless=0.3) for example in batch]
        features = self._features(shown)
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
        shown = [self._shown(example, rng, harmful=0.15, harmless=0.1) for example in batch]
        # Filler would pad the whole batch, and the restorer removes it before this network reads.
        texts = [
            " ".join(word.key for word, meant in zip(t.words, t.meant, strict=True) if meant != "")
            for t in shown
        ]
        return label_loss(network(network.encode(texts)), batch) / 32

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

    def _features(self, shown: Sequence[Disguised]) -> Tensor:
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
