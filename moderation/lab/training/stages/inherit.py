"""Start a run from a bundle: its words, its tables and its networks' weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from moderation.detect.bundle import names
from moderation.detect.bundle.folder import Bundle
from moderation.detect.bundle.vocabulary import RESERVED, UNKNOWN, Vocabulary
from moderation.detect.classify.classifier import Classifier
from moderation.domain.verdicts import Language
from moderation.lab.training.data.examples import Example
from moderation.lab.training.data.word_counts import extend_vocabulary
from moderation.lab.training.networks.encoders import Encoder
from moderation.lab.training.networks.fast import ClassifierNetwork, RestorerNetwork
from moderation.lab.training.networks.pretrained import SecondOpinionNetwork
from moderation.lab.training.networks.reload import StoredNetwork
from moderation.lab.training.stages.setup import TrainingSetup

_PLAINLY_HARMLESS = -3.5  # a logit below which the parent's fast network is trusted alone


@dataclass(frozen=True, kw_only=True)
class InheritedSetup(TrainingSetup):
    """The vocabulary, readings and word pairs are renewed only where there are tables."""

    parent: Bundle

    @cached_property
    def vocabulary(self) -> Vocabulary:
        known = self.parent.readings().vocabulary
        if not self.tables:
            return known
        counts = self.word_counts
        return Vocabulary(extend_vocabulary(known.content, self.examples, counts, self.lexicon))

    @cached_property
    def shapes(self) -> Tensor:
        return self._table("shape")[RESERVED:]

    def restorer_network(self) -> RestorerNetwork:
        network = super().restorer_network()
        self._stored(names.RESTORER).load_into(network)
        return network

    def classifier_network(self, folder: Path) -> ClassifierNetwork:
        network = ClassifierNetwork(Encoder(self.embeddings(), self.recipe.networks), self.outputs)
        self._stored(names.CLASSIFIER).load_into(network)
        return network

    def second_opinion_network(self, language: Language) -> SecondOpinionNetwork:
        weights, tokenizer = names.second_opinion_files(language)
        return self._stored(weights).second_opinion(self.parent.read(tokenizer), self.outputs)

    def opinions(self, language: Language, examples: Sequence[Example]) -> NDArray[np.float32]:
        """The parent's logits, uncalibrated like a teacher's; NaN for a category that it lacks."""
        manifest, texts = self.parent.manifest, [[w.key for w in e.words] for e in examples]
        logits, _ = Classifier(self.parent, self.parent.readings().vocabulary).read(texts)
        heads = len(manifest.heads)
        if names.second_opinion_files(language)[0] in manifest.files:
            [doubtful] = np.nonzero(logits[:, 0] > _PLAINLY_HARMLESS)
            second = self.second_opinion_network(language).read([texts[at] for at in doubtful])
            share = manifest.cascade.second_opinion_share
            logits[doubtful] += share * (second[:, :heads] - logits[doubtful])
        if correction := self.parent.correction():
            for keys, row in zip(texts, logits, strict=True):
                row += correction.shift(keys, language, row)[0]
        lacking = (0, self.outputs - heads)
        return np.pad(logits, ((0, 0), lacking), constant_values=np.nan).astype(np.float32)

    @cached_property
    def _first_vectors(self) -> tuple[Tensor, Tensor]:
        """Only their shapes count, since the stored weights are written over them."""
        meanings = self._table("meaning")
        return meanings[[UNKNOWN] * len(self.vocabulary.words)], self._table("sound")

    @cached_property
    def _reading_arrays(self) -> dict[str, Any]:
        arrays = dict(self.parent.arrays(names.READINGS))
        new_words = len(self.vocabulary.words) - len(arrays["synonyms"])
        arrays["synonyms"] = np.pad(arrays["synonyms"], ((0, new_words), (0, 0)))
        return arrays | (self._built_readings(self.tables) if self.tables else {})

    @cached_property
    def _pair_arrays(self) -> dict[str, Any]:
        return super()._pair_arrays if self.tables else dict(self.parent.arrays(names.WORD_PAIRS))

    def _table(self, kind: str) -> Tensor:
        return self._stored(names.CLASSIFIER).tensors[f"encoder.embeddings.{kind}.weight"]

    def _stored(self, file: str) -> StoredNetwork:
        return StoredNetwork(self.parent.read(file))
