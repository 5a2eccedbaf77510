"""What all the networks of a run share: the vocabulary, first embeddings and lessons."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import torch
from pypinyin.constants import PHRASES_DICT
from torch import Tensor, nn

from moderation.detect.bundle import names
from moderation.detect.bundle.vocabulary import PADDING, SOUND_BUCKETS, UNKNOWN, Vocabulary
from moderation.detect.restore.readings import Readings
from moderation.detect.restore.restorer import Restorer
from moderation.detect.restore.word_pairs import WordPairs, count_pairs
from moderation.domain.verdicts import Language
from moderation.lab.training.data.dictionary import chinese_words
from moderation.lab.training.data.disguise import Disguiser
from moderation.lab.training.data.examples import Example, draw, kept_for_good
from moderation.lab.training.data.material import Lexicon
from moderation.lab.training.data.reading_table import build_readings, nearest_words
from moderation.lab.training.data.surroundings import surrounded
from moderation.lab.training.data.tables import Tables
from moderation.lab.training.data.word_counts import WordCounts, choose_vocabulary, count_words
from moderation.lab.training.networks.encoders import MEANING_SIZE, SOUND_SIZE, Embeddings, Encoder
from moderation.lab.training.networks.fast import ClassifierNetwork, RestorerNetwork
from moderation.lab.training.networks.glyphs import learn_shapes
from moderation.lab.training.networks.pretrained import (
    SecondOpinionNetwork,
    first_layers,
    meaning_vectors,
)
from moderation.lab.training.networks.reload import StoredNetwork
from moderation.lab.training.networks.word2vec import word2vec
from moderation.lab.training.recipe import Networks, Recipe
from moderation.lab.training.stages.fit import Lesson, batched, fit
from moderation.lab.training.stages.lessons import Lessons


@dataclass(frozen=True, kw_only=True)
class TrainingSetup:
    examples: Sequence[Example]
    lexicon: Lexicon
    tables: Tables | None  # only a run that continues from a bundle can do without
    font: Path
    recipe: Recipe
    work: Path

    @property
    def outputs(self) -> int:
        return 1 + len(self.recipe.categories)

    @cached_property
    def undisguised(self) -> list[Example]:
        """A real disguise in a row would teach the restorer to leave that disguise alone."""
        return [
            replace(e, words=self.lexicon.undisguised(e.words))
            if e.harmful and e.language is Language.CHINESE
            else e
            for e in self.examples
        ]

    @cached_property
    def word_counts(self) -> WordCounts:
        return count_words(self.examples, self.lexicon)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(choose_vocabulary(self.word_counts, self.lexicon, self.recipe))

    @cached_property
    def shapes(self) -> Tensor:
        assert self.tables
        return learn_shapes(
            self.vocabulary.content.glyphs,
            self.tables.components(),
            font=self.font,
            epochs=self.recipe.glyph_epochs,
            checkpoint=self.work / "glyphs.pt",
            seed=self.recipe.seed,
        )

    @cached_property
    def lessons(self) -> Lessons:
        readings = Readings(self.vocabulary, self._reading_arrays)
        return Lessons(readings, self.lexicon, Disguiser(readings, self.lexicon, self.word_counts))

    def restorer(self, folder: Path) -> Restorer:
        """The exported one-pass restorer, as it will be served."""
        cascade = self.recipe.cascade
        return Restorer(
            (folder / names.RESTORER).read_bytes(),
            self.lessons.readings,
            WordPairs(self._pair_arrays, cascade.word_pair_weight),
            cascade.restore_confidence,
        )

    def embeddings(self) -> Embeddings:
        """New ones, not yet trained. It seeds torch for the network that takes them."""
        start = (*self._first_vectors, self.shapes)
        torch.manual_seed(self.recipe.seed)
        return Embeddings(*start)

    def restorer_network(self) -> RestorerNetwork:
        return RestorerNetwork(self.embeddings())

    def classifier_network(self, folder: Path) -> ClassifierNetwork:
        """Restoring has taught an encoder which words go together, as pretraining would."""
        networks = self.recipe.networks
        if networks != Networks(embeddings=networks.embeddings):
            return ClassifierNetwork(Encoder(self.embeddings(), networks), self.outputs)
        restorer = self.restorer_network()
        StoredNetwork((folder / names.RESTORER).read_bytes()).load_into(restorer)
        return ClassifierNetwork(restorer.encoder, self.outputs)

    def second_opinion_network(self, language: Language) -> SecondOpinionNetwork:
        torch.manual_seed(self.recipe.seed)
        return first_layers(self.recipe.second_opinions[language], self.outputs)

    def write(self, folder: Path) -> None:
        """The files of a bundle that are no networks."""
        (folder / names.VOCABULARY).write_bytes(self.vocabulary.content.model_dump_json().encode())
        np.savez_compressed(folder / names.READINGS, **self._reading_arrays)
        np.savez_compressed(folder / names.WORD_PAIRS, **self._pair_arrays)

    def fit(
        self,
        name: str,
        network: nn.Module,
        examples: Sequence[Example],
        lesson: Lesson[Sequence[Example]],
        *,
        words: int,
        learning_rate: float,
    ) -> None:
        fit(
            network,
            batched(examples, words, self.rng()),
            lesson,
            learning_rate=learning_rate,
            checkpoint=self.work / f"{name}.pt",
            seed=self.recipe.seed,
        )

    def drawn(self, examples: Sequence[Example], rows: int) -> list[Example]:
        rng = self.rng()
        with kept_for_good():
            return surrounded(draw(examples, [e.weight for e in examples], rows, rng), rng)

    def rng(self) -> Random:
        return Random(self.recipe.seed)

    @cached_property
    def _plain_texts(self) -> list[tuple[str, ...]]:
        plain = (example for example in self.undisguised if not example.artificial)
        return list(dict.fromkeys(tuple(example.keys) for example in plain))

    @cached_property
    def _first_vectors(self) -> tuple[Tensor, Tensor]:
        words, seed = self.vocabulary.words, self.recipe.seed
        torch.manual_seed(seed)
        sounds, meanings = (
            torch.randn(SOUND_BUCKETS, SOUND_SIZE),
            torch.randn(len(words), MEANING_SIZE) * 0.3,
        )
        if self.recipe.networks.embeddings == "pretrained":
            return meaning_vectors(words, meanings, self.recipe.second_opinions), sounds
        # A word's first two features are its own id and that of its whole sound.
        ids = [self.vocabulary.encode([text])[0, :, :2].T.tolist() for text in self._plain_texts]
        by_meaning, by_sound = zip(*ids, strict=True)
        return word2vec(by_meaning, meanings, seed), word2vec(by_sound, sounds, seed)

    @cached_property
    def _reading_arrays(self) -> dict[str, Any]:
        assert self.tables
        synonyms = nearest_words(self.vocabulary, self._first_vectors[0])
        return self._built_readings(self.tables) | {"synonyms": synonyms}

    def _built_readings(self, tables: Tables) -> dict[str, Any]:
        counts = self.word_counts.counts
        return build_readings(self.vocabulary, counts, self.shapes, self.lexicon, tables)

    @cached_property
    def _pair_arrays(self) -> dict[str, Any]:
        ids = self.vocabulary.ids
        # The corpus is too small to hold most set phrases, and dictionaries list them.
        # Its counts are flattened, since they come from formal writing.
        listed = (w for w, uses in chinese_words().items() for _ in range(math.isqrt(uses) // 2))
        texts = (*self._plain_texts, *PHRASES_DICT, *listed)
        stream = [
            word for text in texts for word in (*(ids.get(k, UNKNOWN) for k in text), PADDING)
        ]
        return count_pairs(np.array(stream), len(self.vocabulary.words))
