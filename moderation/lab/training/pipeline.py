"""Train a bundle from nothing. Each stage keeps its result in the work folder and resumes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from moderation.detect.bundle import names
from moderation.detect.bundle.manifest import HEADS
from moderation.domain.errors import InputError
from moderation.domain.verdicts import Language
from moderation.files.records import Layout
from moderation.files.rows import read_rows
from moderation.lab.training.data.corpus import (
    Example,
    as_text,
    draw,
    gather,
    kept_for_good,
    source_name,
)
from moderation.lab.training.data.dictionary import chinese_words
from moderation.lab.training.data.distil import new_texts, taught, words_of
from moderation.lab.training.data.material import Lexicon
from moderation.lab.training.data.tables import Tables
from moderation.lab.training.hardware import fed
from moderation.lab.training.networks.encoders import Encoder
from moderation.lab.training.networks.export import export_classifier
from moderation.lab.training.networks.fast import ClassifierNetwork
from moderation.lab.training.networks.pretrained import SecondOpinionNetwork, export_second_opinion
from moderation.lab.training.networks.prune import narrow
from moderation.lab.training.networks.teacher import TeacherNetwork, detoxify_scores
from moderation.lab.training.recipe import Networks, Recipe, Teacher
from moderation.lab.training.stages.fit import batched
from moderation.lab.training.stages.lessons import surrounded
from moderation.lab.training.stages.restorers import (
    rows_to_restore,
    train_one_pass,
    train_translator,
)
from moderation.lab.training.stages.seal import COVERED, seal
from moderation.lab.training.stages.setup import TrainingSetup

_NARROWING_ROWS = 3000


@dataclass(frozen=True, kw_only=True)
class Training:
    files: Sequence[Path]
    layout: Layout
    tables: Tables
    font: Path
    recipe: Recipe
    work: Path
    out: Path

    def run(self) -> str:
        """Returns the bundle's version."""
        self._claim_folders()
        self.setup.write(self.out)
        encoder = self.train_restorer()
        for teacher in self.recipe.teachers:
            self.consult(teacher, self.train_teacher(teacher))
        for language, settings in self.recipe.second_opinions.items():
            if settings.rows:
                self.train_second_opinion(language)
        self.train_classifier(encoder)
        return seal(self.out, [example for example in self.corpus if example.held_out], self.recipe)

    @cached_property
    def lexicon(self) -> Lexicon:
        return Lexicon()

    @cached_property
    def corpus(self) -> list[Example]:
        sources = [(source_name(path), list(read_rows(path, self.layout))) for path in self.files]
        model = self.recipe.detoxify
        scores = detoxify_scores(sources, model, self.work / "detoxify.npy") if model else {}
        with kept_for_good():
            return gather(sources, self.recipe, self.lexicon, self.tables, scores)

    @cached_property
    def examples(self) -> list[Example]:
        return [example for example in self.corpus if not example.held_out]

    @cached_property
    def setup(self) -> TrainingSetup:
        return TrainingSetup(
            examples=self.examples,
            lexicon=self.lexicon,
            tables=self.tables,
            font=self.font,
            recipe=self.recipe,
            work=self.work,
        )

    @cached_property
    def to_label(self) -> dict[Language, list[Example]]:
        """The examples of each language that has a teacher, and new texts made from them."""
        found = {}
        for language in {each for teacher in self.recipe.teachers for each in teacher.languages}:
            found[language] = own = self._examples_for(language)
            if count := self.recipe.new_texts.get(language):
                words = chinese_words() if language is Language.CHINESE else words_of(own)
                with kept_for_good():
                    found[language] = own + new_texts(
                        own, words, self.lexicon, count, self.setup.rng()
                    )
        return found

    def train_restorer(self) -> Encoder | None:
        """Returns its encoder, if the classifier is to have one like it."""
        networks = self.recipe.networks
        with kept_for_good():
            drawn = rows_to_restore(self.setup)
        if networks.restorer == "translator":
            train_translator(self.setup, drawn, "translator", self.out)
        elif networks.restorer == "one-pass":
            encoder = train_one_pass(self.setup, drawn, "restorer", self.out)
            return encoder if networks == Networks(embeddings=networks.embeddings) else None
        return None

    def train_teacher(self, teacher: Teacher) -> TeacherNetwork:
        torch.manual_seed(self.recipe.seed)
        network = TeacherNetwork(teacher.model, len(HEADS))
        examples = [e for language in teacher.languages for e in self._examples_for(language)]
        self.setup.fit(
            self._name(teacher),
            network,
            self._drawn(examples, teacher.rows),
            network.lesson(),
            words=self.recipe.batch_words // 2,
            learning_rate=teacher.learning_rate,
        )
        return network

    def consult(self, teacher: Teacher, network: TeacherNetwork) -> None:
        for language in teacher.languages:
            texts = [as_text(example.words) for example in self.to_label[language]]
            network.label(texts, self._opinions(teacher, language))

    def train_second_opinion(self, language: Language) -> None:
        settings, examples = self.recipe.second_opinions[language], self._taught_examples[language]
        torch.manual_seed(self.recipe.seed)
        network = SecondOpinionNetwork(settings)
        one_pass = self.recipe.networks.restorer == "one-pass"
        restorer = self.setup.restorer(self.out) if one_pass else None
        lesson = self.setup.lessons.second_opinion(network.tokenizer, restorer)
        words, rate = self.recipe.batch_words, settings.learning_rate

        def learn(name: str, rows: int) -> None:
            drawn = self._drawn(examples, rows)
            self.setup.fit(name, network, drawn, lesson, words=words, learning_rate=rate)

        learn(f"second-opinion-{language}", settings.rows)
        if settings.narrowed:
            rng = self.setup.rng()
            sample = batched(self._drawn(examples, _NARROWING_ROWS), words, rng)
            texts = fed(lambda at: lesson.show(sample[at], rng)[:2], range(len(sample)))
            narrow(network, settings.narrowed, list(texts))
            learn(f"narrowed-{language}", settings.narrowed.rows)
        export_second_opinion(network, self.out, language)

    def train_classifier(self, encoder: Encoder | None) -> None:
        torch.manual_seed(self.recipe.seed)
        # Restoring has taught its encoder which words go together, as pretraining would.
        network = ClassifierNetwork(
            encoder or Encoder(self.setup.embeddings(), self.recipe.networks)
        )
        examples = [example for language in COVERED for example in self._taught_examples[language]]
        self.setup.fit(
            "classifier",
            network,
            self._drawn(examples, self.recipe.classifier_rows),
            self.setup.lessons.classifier(),
            words=self.recipe.batch_words,
            learning_rate=2e-3,
        )
        export_classifier(network, self.out)

    @cached_property
    def _taught_examples(self) -> dict[Language, list[Example]]:
        """What the served networks learn from, once the teachers have been consulted."""
        return {language: self._taught(language) for language in Language}

    def _taught(self, language: Language) -> list[Example]:
        teachers = [teacher for teacher in self.recipe.teachers if language in teacher.languages]
        if not teachers:
            return self._examples_for(language)
        opinions = [np.load(self._opinions(teacher, language)) for teacher in teachers]
        with kept_for_good():
            return taught(self.to_label[language], opinions)

    def _drawn(self, examples: Sequence[Example], rows: int) -> list[Example]:
        # A long row costs more time and teaches no more.
        weights = [example.weight * min(1, 50 / len(example.words)) for example in examples]
        rng = self.setup.rng()
        with kept_for_good():
            return surrounded(draw(examples, weights, rows, rng), rng)

    def _name(self, teacher: Teacher) -> str:
        return f"teacher-{self.recipe.teachers.index(teacher)}"

    def _opinions(self, teacher: Teacher, language: Language) -> Path:
        return self.work / f"{self._name(teacher)}-{language}.npy"

    def _examples_for(self, language: Language) -> list[Example]:
        # Foreign text is mostly in Latin letters, so the English network is the one that meets it.
        chinese = language is Language.CHINESE
        return [e for e in self.examples if (e.language is Language.CHINESE) == chinese]

    def _claim_folders(self) -> None:
        """Refuse to write over a finished bundle, or to resume another run's checkpoints."""
        if not self.files:
            raise InputError("there are no files to train on")
        if (self.out / names.MANIFEST).exists():
            raise InputError(f"{self.out} holds a finished bundle: name another folder")
        record = self.work / "run.txt"
        try:
            run = repr(
                [
                    self.recipe,
                    self.layout,
                    [(path.name, path.stat().st_size) for path in self.files],
                ]
            )
            for folder in (self.out, self.work):
                folder.mkdir(parents=True, exist_ok=True)
            if record.exists() and record.read_text("utf-8") != run:
                raise InputError(f"{self.work} is from other files or another recipe: delete it")
            record.write_text(run, "utf-8")
        except OSError as error:
            raise InputError(f"{error.filename}: {error.strerror}") from None
