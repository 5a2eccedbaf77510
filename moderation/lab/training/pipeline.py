"""Train a bundle from nothing. Each stage keeps its result in the work folder and resumes."""

import gc
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import torch
from pypinyin.constants import PHRASES_DICT
from torch import Tensor, nn

from moderation.detect import bundle
from moderation.detect.readings import SLOTS, Readings
from moderation.detect.second_opinion import Reader
from moderation.detect.vocabulary import FEATURES, PADDING, UNKNOWN, Vocabulary
from moderation.detect.word_pairs import count_pairs
from moderation.domain.errors import InputError
from moderation.domain.verdicts import Language
from moderation.lab.training.corpus import Example, draw, gather
from moderation.lab.training.disguise import Disguiser
from moderation.lab.training.distil import distilled
from moderation.lab.training.export import export
from moderation.lab.training.fit import batched, fit
from moderation.lab.training.glyphs import learn_shapes
from moderation.lab.training.lessons import Lessons, surrounded
from moderation.lab.training.material import Lexicon
from moderation.lab.training.narrow import narrow
from moderation.lab.training.networks import MEANING_SIZE, ClassifierNetwork, RestorerNetwork
from moderation.lab.training.pretrained import (
    SecondOpinionNetwork,
    export_transformer,
    meaning_vectors,
    padded,
)
from moderation.lab.training.reading_table import build_readings
from moderation.lab.training.recipe import Recipe
from moderation.lab.training.seal import seal
from moderation.lab.training.tables import Tables
from moderation.lab.training.teacher import teacher_scores
from moderation.lab.training.word_counts import WordCounts, choose_vocabulary, count_words

_WORD_AXES = ["texts", "words", None]
_NARROWING_ROWS = 900


@dataclass(frozen=True, kw_only=True)
class Training:
    files: Sequence[Path]
    tables: Tables
    font: Path
    recipe: Recipe
    work: Path
    out: Path

    def run(self) -> str:
        """Returns the bundle's version."""
        self._claim_folders()
        self.count_word_pairs()
        taught: list[Example] = []
        for language, settings in self.recipe.second_opinions.items():
            if settings.rows:
                self.train_second_opinion(language)
                taught += self.distil(language)
        self.train_classifier(self.train_restorer(), taught)
        return seal(self.out, [example for example in self.corpus if example.held_out], self.recipe)

    @cached_property
    def lexicon(self) -> Lexicon:
        return Lexicon()

    @cached_property
    def corpus(self) -> list[Example]:
        teacher = teacher_scores(self.files, self.recipe, self.work / "teacher.jsonl")
        # The collector would walk the corpus's millions of words again and again.
        gc.disable()
        try:
            return gather(self.files, self.recipe, self.lexicon, self.tables, teacher)
        finally:
            gc.freeze()
            gc.enable()

    @cached_property
    def examples(self) -> list[Example]:
        return [example for example in self.corpus if not example.held_out]

    @cached_property
    def word_counts(self) -> WordCounts:
        return count_words(self.examples, self.lexicon)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(choose_vocabulary(self.word_counts, self.lexicon, self.recipe))

    @cached_property
    def shapes(self) -> Tensor:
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
        counts = self.word_counts.counts
        arrays: dict[str, Any] = build_readings(
            self.vocabulary, counts, self.shapes, self.lexicon, self.tables
        )
        np.savez_compressed(self.out / bundle.READINGS, **arrays)
        (self.out / bundle.VOCABULARY).write_bytes(
            self.vocabulary.content.model_dump_json().encode()
        )
        readings = Readings(self.vocabulary, arrays)
        return Lessons(readings, self.lexicon, Disguiser(readings, self.lexicon, self.word_counts))

    def count_word_pairs(self) -> None:
        ids = self.vocabulary.ids
        plain = (example for example in self.examples if not example.artificial)
        texts = dict.fromkeys(tuple(ids.get(w.key, UNKNOWN) for w in e.words) for e in plain)
        # The corpus is too small to hold most set phrases, and a dictionary lists them.
        phrases = [tuple(ids.get(key, UNKNOWN) for key in phrase) for phrase in PHRASES_DICT]
        stream = np.array([word for text in (*texts, *phrases) for word in (*text, PADDING)])
        arrays: dict[str, Any] = count_pairs(stream, len(self.vocabulary.words))
        np.savez_compressed(self.out / bundle.WORD_PAIRS, **arrays)

    def train_restorer(self) -> RestorerNetwork:
        lessons = self.lessons
        torch.manual_seed(self.recipe.seed)
        meanings = meaning_vectors(self.vocabulary.words, MEANING_SIZE, self.recipe.second_opinions)
        network = RestorerNetwork(meanings, self.shapes)
        # Chinese needs more of the time: nearly every character has readings to choose between.
        weights = [
            example.weight**0.5 * (3 if example.language is Language.CHINESE else 1)
            for example in self.examples
        ]
        drawn = draw(self.examples, weights, self.recipe.restorer_rows, self._rng())
        self._fit("restorer", network, drawn, lessons.restorer_loss, words=2048, learning_rate=3e-3)
        inputs = {"features": _ones(FEATURES), "readings": _ones(SLOTS)}
        export(network, inputs, ["chances"], self.out / bundle.RESTORER, quantise=["Gather"])
        return network

    def train_classifier(self, restorer: RestorerNetwork, taught: Sequence[Example]) -> None:
        """First on the labels alone, then beside what the second opinions have labelled."""
        # Restoring has taught the encoder which words go together, as pretraining would.
        torch.manual_seed(self.recipe.seed)
        network = ClassifierNetwork(restorer.encoder)
        rounds = [
            ("classifier", self.recipe.classifier_rows, 0.6, [], 1.5e-3),
            ("student", self.recipe.student_rows, 1.0, [*taught, *taught], 1e-3),
        ]
        for name, rows, weight_power, extra, rate in rounds:
            weights, rng = [example.weight**weight_power for example in self.examples], self._rng()
            drawn = surrounded(draw(self.examples, weights, rows, rng), rng) + extra
            loss = self.lessons.classifier_loss
            self._fit(name, network, drawn, loss, words=3072, learning_rate=rate)
        inputs, outputs = {"features": _ones(FEATURES)}, ["logits", "evidence"]
        export(network, inputs, outputs, self.out / bundle.CLASSIFIER, quantise=["Gather"])

    def train_second_opinion(self, language: Language) -> None:
        settings, loss = self.recipe.second_opinions[language], self.lessons.second_opinion_loss
        torch.manual_seed(self.recipe.seed)
        network = SecondOpinionNetwork(settings)
        examples = self._examples_for(language)
        # A long row costs more time and teaches no more.
        weights = [example.weight * min(1, 40 / len(example.words)) for example in examples]
        rng = self._rng()

        def learn(name: str, rows: int) -> None:
            drawn = surrounded(draw(examples, weights, rows, rng), rng)
            self._fit(name, network, drawn, loss, words=900, learning_rate=settings.learning_rate)

        learn(f"second-opinion-{language}", settings.rows)
        if settings.narrowed:
            sample = batched(draw(examples, weights, _NARROWING_ROWS, rng), 900, rng)
            texts = [padded(self.lessons.pieces(network, batch, rng)) for batch in sample]
            narrow(network, settings.narrowed, texts)
            learn(f"narrowed-{language}", settings.narrowed.rows)
        weights_file, tokenizer_file = bundle.second_opinion_files(language)
        export_transformer(network, self.out / weights_file, ["pieces", "marks"])
        network.tokenizer.save(str(self.out / tokenizer_file), pretty=False)

    def distil(self, language: Language) -> list[Example]:
        count = self.recipe.second_opinions[language].distilled_rows
        if not count:
            return []
        network, tokenizer = (self.out / name for name in bundle.second_opinion_files(language))
        teacher = Reader(network.read_bytes(), tokenizer.read_bytes())
        cache = self.work / f"distilled-{language}.npy"
        return distilled(self._examples_for(language), teacher, count, cache, self._rng())

    def _examples_for(self, language: Language) -> list[Example]:
        # Foreign text is mostly in Latin letters, so the English network is the one that meets it.
        chinese = language is Language.CHINESE
        return [e for e in self.examples if (e.language is Language.CHINESE) == chinese]

    def _claim_folders(self) -> None:
        """Refuse to write over a finished bundle, or to resume another run's checkpoints."""
        if not self.files:
            raise InputError("there are no .jsonl or .jsonl.gz files to train on")
        if (self.out / bundle.MANIFEST).exists():
            raise InputError(f"{self.out} holds a finished bundle: name another folder")
        record = self.work / "run.txt"
        try:
            run = repr([self.recipe, [(path.name, path.stat().st_size) for path in self.files]])
            for folder in (self.out, self.work):
                folder.mkdir(parents=True, exist_ok=True)
            if record.exists() and record.read_text("utf-8") != run:
                raise InputError(f"{self.work} is from other files or another recipe: delete it")
            record.write_text(run, "utf-8")
        except OSError as error:
            raise InputError(f"{error.filename}: {error.strerror}") from None

    def _fit(
        self,
        name: str,
        network: nn.Module,
        examples: Sequence[Example],
        loss: Callable[[Any, Sequence[Example], Random], Tensor],
        *,
        words: int,
        learning_rate: float,
    ) -> None:
        fit(
            network,
            batched(examples, words, self._rng()),
            partial(loss, network),
            learning_rate=learning_rate,
            checkpoint=self.work / f"{name}.pt",
            seed=self.recipe.seed,
        )

    def _rng(self) -> Random:
        return Random(self.recipe.seed)


def _ones(slots: int) -> tuple[Tensor, Sequence[str | None]]:
    return torch.ones(3, 9, slots, dtype=torch.int32), _WORD_AXES
