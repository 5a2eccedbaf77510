"""Train a bundle from nothing. Each stage keeps its result in the work folder and resumes."""

import gc
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch

from moderation.detect import bundle
from moderation.detect.second_opinion import Reader
from moderation.domain.errors import InputError
from moderation.domain.verdicts import Language
from moderation.lab.records import Layout
from moderation.lab.rows import read_rows
from moderation.lab.training.corpus import Example, draw, gather, source_name
from moderation.lab.training.distil import distilled
from moderation.lab.training.encoders import Encoder
from moderation.lab.training.export import export_classifier
from moderation.lab.training.fit import batched
from moderation.lab.training.groundwork import Groundwork
from moderation.lab.training.lessons import surrounded
from moderation.lab.training.material import Lexicon
from moderation.lab.training.narrow import narrow
from moderation.lab.training.networks import ClassifierNetwork
from moderation.lab.training.pretrained import SecondOpinionNetwork, export_transformer, padded
from moderation.lab.training.recipe import Networks, Recipe
from moderation.lab.training.restorers import train_one_pass, train_translator
from moderation.lab.training.seal import seal
from moderation.lab.training.tables import Tables
from moderation.lab.training.teacher import teacher_scores

_NARROWING_ROWS = 900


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
        self.ground.write(self.out)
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
        sources = [(source_name(path), list(read_rows(path, self.layout))) for path in self.files]
        teacher = teacher_scores(sources, self.recipe, self.work / "teacher.jsonl")
        # The collector would walk the corpus's millions of words again and again.
        gc.disable()
        try:
            return gather(sources, self.recipe, self.lexicon, self.tables, teacher)
        finally:
            gc.freeze()
            gc.enable()

    @cached_property
    def examples(self) -> list[Example]:
        return [example for example in self.corpus if not example.held_out]

    @cached_property
    def ground(self) -> Groundwork:
        return Groundwork(
            examples=self.examples,
            lexicon=self.lexicon,
            tables=self.tables,
            font=self.font,
            recipe=self.recipe,
            work=self.work,
        )

    def train_restorer(self) -> Encoder | None:
        """Returns its encoder, if the classifier is to have one like it."""
        networks = self.recipe.networks
        # Chinese needs more of the time: nearly every character has readings to choose between.
        weights = [
            example.weight**0.5 * (3 if example.language is Language.CHINESE else 1)
            for example in self.examples
        ]
        drawn = draw(self.examples, weights, self.recipe.restorer_rows, self.ground.rng())
        if networks.restorer == "translator":
            train_translator(self.ground, drawn, "translator", self.out)
        elif networks.restorer == "one-pass":
            encoder = train_one_pass(self.ground, drawn, "restorer", self.out)
            return encoder if networks == Networks(embeddings=networks.embeddings) else None
        return None

    def train_classifier(self, encoder: Encoder | None, taught: Sequence[Example]) -> None:
        """First on the labels alone, then beside what the second opinions have labelled."""
        torch.manual_seed(self.recipe.seed)
        # Restoring has taught its encoder which words go together, as pretraining would.
        network = ClassifierNetwork(
            encoder or Encoder(self.ground.embeddings(), self.recipe.networks)
        )
        rounds = [
            ("classifier", self.recipe.classifier_rows, 0.6, [], 1.5e-3),
            ("student", self.recipe.student_rows, 1.0, [*taught, *taught], 1e-3),
        ]
        for name, rows, weight_power, extra, rate in rounds:
            weights, rng = (
                [example.weight**weight_power for example in self.examples],
                self.ground.rng(),
            )
            drawn = surrounded(draw(self.examples, weights, rows, rng), rng) + extra
            loss = self.ground.lessons.classifier_loss
            self.ground.fit(name, network, drawn, loss, words=3072, learning_rate=rate)
        export_classifier(network, self.out)

    def train_second_opinion(self, language: Language) -> None:
        settings, loss = (
            self.recipe.second_opinions[language],
            self.ground.lessons.second_opinion_loss,
        )
        torch.manual_seed(self.recipe.seed)
        network = SecondOpinionNetwork(settings)
        examples = self._examples_for(language)
        # A long row costs more time and teaches no more.
        weights = [example.weight * min(1, 40 / len(example.words)) for example in examples]
        rng = self.ground.rng()

        def learn(name: str, rows: int) -> None:
            drawn = surrounded(draw(examples, weights, rows, rng), rng)
            self.ground.fit(
                name, network, drawn, loss, words=900, learning_rate=settings.learning_rate
            )

        learn(f"second-opinion-{language}", settings.rows)
        if settings.narrowed:
            sample = batched(draw(examples, weights, _NARROWING_ROWS, rng), 900, rng)
            texts = [padded(self.ground.lessons.pieces(network, batch, rng)) for batch in sample]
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
        return distilled(self._examples_for(language), teacher, count, cache, self.ground.rng())

    def _examples_for(self, language: Language) -> list[Example]:
        # Foreign text is mostly in Latin letters, so the English network is the one that meets it.
        chinese = language is Language.CHINESE
        return [e for e in self.examples if (e.language is Language.CHINESE) == chinese]

    def _claim_folders(self) -> None:
        """Refuse to write over a finished bundle, or to resume another run's checkpoints."""
        if not self.files:
            raise InputError("there are no files to train on")
        if (self.out / bundle.MANIFEST).exists():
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
