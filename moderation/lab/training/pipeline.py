"""Train a bundle. Each stage keeps its result in the work folder and resumes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from moderation.detect.bundle import names
from moderation.detect.bundle.folder import Bundle
from moderation.detect.bundle.manifest import Provenance
from moderation.domain.errors import InputError
from moderation.domain.verdicts import Language
from moderation.files.records import Layout
from moderation.files.rows import read_rows
from moderation.lab.training.data.corpus import gather, source_name
from moderation.lab.training.data.examples import Example, kept_for_good, of_language
from moderation.lab.training.data.material import Lexicon
from moderation.lab.training.data.tables import Tables
from moderation.lab.training.hardware import fed, side_by_side
from moderation.lab.training.networks.average import move_towards
from moderation.lab.training.networks.export import TYPICAL_ROWS, export_classifier
from moderation.lab.training.networks.pretrained import export_second_opinion
from moderation.lab.training.networks.prune import narrow
from moderation.lab.training.networks.teacher import (
    detoxify_scores,
)
from moderation.lab.training.recipe import Recipe
from moderation.lab.training.stages.fit import batched
from moderation.lab.training.stages.inherit import InheritedSetup
from moderation.lab.training.stages.linear import anchored, fit_linear
from moderation.lab.training.stages.provenance import provenance
from moderation.lab.training.stages.restorers import (
    rows_to_restore,
    train_one_pass,
    train_translator,
)
from moderation.lab.training.stages.seal import COVERED, natural_sample, seal
from moderation.lab.training.stages.setup import TrainingSetup
from moderation.lab.training.stages.teaching import FAST, WHOLE, Teaching

_PRUNING_ROWS = 3000
_SUSPICION_STRIDE = 12  # so small a part of the classifier needs only one row in so many
# These change no checkpoint, so a finished run's checkpoints can be sealed again with others.
_SEALING: Any = {
    "false_flags": True,
    "harmful_share": True,
    "parent_share": True,
    "linear_share": True,
    "cascade": {"suspicion", "doubt", "second_opinion_share", "aimed_disguise"},
}


@dataclass(frozen=True, kw_only=True)
class Training:
    files: Sequence[Path]
    layout: Layout
    parent: Bundle | None
    teachers: Sequence[Bundle] = ()  # finished bundles that teach, as the parent does
    tables: Tables | None
    font: Path
    recipe: Recipe
    work: Path
    out: Path

    def run(self) -> str:
        """Returns the bundle's version."""
        record = provenance(self.files, self.recipe, self.parent, self.teachers)
        self._claim_folders(record)
        self.setup.write(self.out)
        asked = COVERED if self.teaching.bundles else ()
        side_by_side(
            [self.train_restorer, *(partial(self.teaching.ask_bundles, each) for each in asked)]
        )
        side_by_side([partial(self.teaching.ask_teacher, each) for each in self.recipe.teachers])
        languages = [each for each, own in self.recipe.second_opinions.items() if own.rows]
        second_opinions = (partial(self.train_second_opinion, each) for each in languages)
        side_by_side([*second_opinions, self.train_classifier])
        side_by_side([partial(self.train_linear, each) for each in COVERED])
        return seal(self.out, self.held_out, self.recipe, parent=self.parent, provenance=record)

    @cached_property
    def lexicon(self) -> Lexicon:
        return Lexicon()

    @cached_property
    def corpus(self) -> list[Example]:
        sources = [
            (source_name(path), list(read_rows(path, self.layout, self.recipe.categories)))
            for path in self.files
        ]
        model = self.recipe.detoxify
        scores = detoxify_scores(sources, model, self.work / "detoxify.npy") if model else {}
        with kept_for_good():
            return gather(sources, self.recipe, self.lexicon, self.tables, scores)

    @cached_property
    def examples(self) -> list[Example]:
        return [example for example in self.corpus if not example.held_out]

    @cached_property
    def held_out(self) -> list[Example]:
        return [example for example in self.corpus if example.held_out]

    @cached_property
    def setup(self) -> TrainingSetup:
        kind = partial(InheritedSetup, parent=self.parent) if self.parent else TrainingSetup
        return kind(
            examples=self.examples,
            lexicon=self.lexicon,
            tables=self.tables,
            font=self.font,
            recipe=self.recipe,
            work=self.work,
        )

    @cached_property
    def teaching(self) -> Teaching:
        return Teaching(self.setup, self.parent, [*filter(None, [self.parent]), *self.teachers])

    def train_restorer(self) -> None:
        trainers = {"translator": train_translator, "one-pass": train_one_pass}
        if train := trainers.get(self.recipe.networks.restorer):
            with kept_for_good():
                drawn = rows_to_restore(self.setup)
            train(self.setup, drawn, "restorer", self.out)

    def train_second_opinion(self, language: Language) -> None:
        settings, examples = (
            self.recipe.second_opinions[language],
            self.teaching.lessons_for(language, WHOLE),
        )
        network = self.setup.second_opinion_network(language)
        one_pass = self.recipe.networks.restorer == "one-pass"
        restorer = self.setup.restorer(self.out) if one_pass else None
        lesson = self.setup.lessons.second_opinion(network.tokenizer, restorer)
        words, rate = self.recipe.batch_words, settings.learning_rate

        def learn(name: str, rows: int) -> None:
            drawn = self.setup.drawn(examples, rows)
            self.setup.fit(name, network, drawn, lesson, words=words, learning_rate=rate)

        learn(f"second-opinion-{language}", settings.rows)
        if self.parent:
            earlier = self.setup.second_opinion_network(language).bert
            move_towards(network.bert.parameters(), earlier.parameters(), self.recipe.parent_share)
        elif settings.narrowed:
            rng = self.setup.rng()
            sample = batched(self.setup.drawn(examples, _PRUNING_ROWS), words, rng)
            texts = fed(lambda at: lesson.show(sample[at], rng)[:2], range(len(sample)))
            narrow(network, settings.narrowed, list(texts))
            learn(f"narrowed-{language}", settings.narrowed.rows)
        export_second_opinion(network, self.out, language)

    def train_classifier(self) -> None:
        network = self.setup.classifier_network(self.out)
        examples = [
            example for language in COVERED for example in self.teaching.lessons_for(language, FAST)
        ]
        drawn = self.setup.drawn(examples, self.recipe.classifier_rows)
        lesson, words = self.setup.lessons.classifier(), self.recipe.batch_words
        rate, share = self.recipe.classifier_learning_rate, self.recipe.parent_share
        learn = partial(self.setup.fit, lesson=lesson, words=words, learning_rate=rate)
        learn("classifier", network, drawn)
        if self.parent and share:
            earlier = self.setup.classifier_network(self.out)
            known = len(self.parent.manifest.heads)
            move_towards(network.judging_weights(known), earlier.judging_weights(known), share)
            # The suspicion was learnt on an encoder that has now moved.
            network.requires_grad_(False).suspicion.requires_grad_()
            learn(f"suspicion-{round(100 * share)}", network, drawn[::_SUSPICION_STRIDE])
        export_classifier(network, self.out, self.setup.lessons.features(drawn[:TYPICAL_ROWS]))

    def train_linear(self, language: Language) -> None:
        examples = of_language(self.examples, language)
        earlier = self.parent.linear(language) if self.parent else None
        if self.parent and not natural_sample(self.held_out, language, self.recipe):
            # The parent's scale is kept, so scores must stay where they are.
            if not earlier:
                return
            examples = anchored(examples, earlier)
        elif not self.recipe.linear_share.get(language):
            return
        fit_linear(examples, earlier).save(self.out / names.linear_file(language))

    def _claim_folders(self, record: Provenance) -> None:
        """Refuse to write over a finished bundle, or to resume another run's checkpoints."""
        if not self.files:
            raise InputError("there are no files to train on")
        if (self.out / names.MANIFEST).exists():
            raise InputError(f"{self.out} holds a finished bundle: name another folder")
        claim, recipe = self.work / "run.txt", self.recipe.model_dump(exclude=_SEALING)
        run = repr(
            [recipe, self.layout, record.parent, record.teachers, record.data, bool(self.tables)]
        )
        try:
            for folder in (self.out, self.work):
                folder.mkdir(parents=True, exist_ok=True)
            if claim.exists() and claim.read_text("utf-8") != run:
                raise InputError(f"{self.work} is from other files or another recipe: delete it")
            claim.write_text(run, "utf-8")
        except OSError as error:
            raise InputError(f"{error.filename}: {error.strerror}") from None
