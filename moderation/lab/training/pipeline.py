"""Train a bundle. Each stage keeps its result in the work folder and resumes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from moderation.detect.bundle import names
from moderation.detect.bundle.folder import Bundle
from moderation.detect.bundle.manifest import Provenance
from moderation.domain.errors import InputError
from moderation.domain.verdicts import Language
from moderation.files.records import Layout
from moderation.files.rows import read_rows
from moderation.lab.training.data.corpus import gather, source_name
from moderation.lab.training.data.dictionary import chinese_words
from moderation.lab.training.data.distil import in_doubt, new_texts, taught, unsettled, words_of
from moderation.lab.training.data.examples import Example, draw, kept_for_good
from moderation.lab.training.data.material import Lexicon
from moderation.lab.training.data.surroundings import surrounded
from moderation.lab.training.data.tables import Tables
from moderation.lab.training.hardware import fed, side_by_side
from moderation.lab.training.networks.average import move_towards
from moderation.lab.training.networks.export import TYPICAL_ROWS, export_classifier
from moderation.lab.training.networks.pretrained import export_second_opinion
from moderation.lab.training.networks.prune import narrow
from moderation.lab.training.networks.teacher import (
    DETOXIFY,
    TeacherNetwork,
    cached,
    detoxify_scores,
)
from moderation.lab.training.recipe import Recipe, Teacher
from moderation.lab.training.stages.fit import batched
from moderation.lab.training.stages.inherit import InheritedSetup
from moderation.lab.training.stages.opinions import opinions_of
from moderation.lab.training.stages.provenance import provenance
from moderation.lab.training.stages.restorers import (
    rows_to_restore,
    train_one_pass,
    train_translator,
)
from moderation.lab.training.stages.seal import COVERED, seal
from moderation.lab.training.stages.setup import TrainingSetup

_WHOLE, _FAST = range(2)  # the two parts of a bundle's opinions
_PRUNING_ROWS = 3000
_SUSPICION_STRIDE = 12  # so small a part of the classifier needs only one row in so many
_FULL_WEIGHT_WORDS = 32  # a longer row costs more time and teaches no more
# These change no checkpoint, so a finished run's checkpoints can be sealed again with others.
_SEALING: Any = {
    "false_flags": True,
    "harmful_share": True,
    "parent_share": True,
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
        asked = COVERED if self._bundles else ()
        side_by_side([self.train_restorer, *(partial(self.ask_bundles, each) for each in asked)])
        side_by_side([partial(self.ask_teacher, each) for each in self.recipe.teachers])
        languages = [each for each, own in self.recipe.second_opinions.items() if own.rows]
        second_opinions = (partial(self.train_second_opinion, each) for each in languages)
        side_by_side([*second_opinions, self.train_classifier])
        held_out = [example for example in self.corpus if example.held_out]
        return seal(self.out, held_out, self.recipe, parent=self.parent, provenance=record)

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

    def to_label(self, language: Language) -> list[Example]:
        """A language's examples, and new texts made from them. It is the same at each call."""
        rng, least = self.setup.rng(), self.recipe.least_weight
        with kept_for_good():
            # Labelling a row costs the same however seldom it is drawn, so light ones are merged.
            own = [
                replace(example, weight=max(weight, least))
                for example in self._examples_for(language)
                for weight in [example.weight * min(1, _FULL_WEIGHT_WORDS / len(example.words))]
                if rng.random() * least <= weight
            ]
            if not (self._is_taught(language) and (count := self.recipe.new_texts.get(language))):
                return own
            words = chinese_words() if language is Language.CHINESE else words_of(own)
            return own + new_texts(own, words, self.lexicon, count, rng)

    def train_restorer(self) -> None:
        trainers = {"translator": train_translator, "one-pass": train_one_pass}
        if train := trainers.get(self.recipe.networks.restorer):
            with kept_for_good():
                drawn = rows_to_restore(self.setup)
            train(self.setup, drawn, "restorer", self.out)

    def train_teacher(self, teacher: Teacher) -> TeacherNetwork:
        torch.manual_seed(self.recipe.seed)
        network = TeacherNetwork(teacher.model, self.setup.outputs, teacher.fixed_layers)
        examples = [
            example
            for language in teacher.languages
            for example in self._in_doubt(self.to_label(language), language)
            if not np.isnan(example.targets[0])
        ]
        self.setup.fit(
            self._name(teacher),
            network,
            self._drawn(examples, teacher.rows),
            network.lesson(),
            words=self.recipe.batch_words // 2,
            learning_rate=teacher.learning_rate,
        )
        return network

    def ask_teacher(self, teacher: Teacher) -> None:
        if teacher.rows:
            network = self.train_teacher(teacher)
        else:
            network = TeacherNetwork(teacher.model, len(DETOXIFY))
        heads = np.array(["harmful", *self.recipe.categories])
        # Detoxify means its categories otherwise, and finds no harm in a scam.
        heeded = len(heads) if teacher.rows else 1

        def opinions(language: Language) -> NDArray[np.float32]:
            examples = self.to_label(language)
            asked = np.ones(len(examples), bool)
            if self.parent:
                asked = unsettled(fast := self._known(language, _FAST))
                if not teacher.rows:
                    asked &= np.isin(heads[1 + np.nanargmax(fast[:, 1:], 1)], DETOXIFY)
            logits = np.full((len(examples), len(heads)), np.nan, np.float32)
            logits[asked, :heeded] = network.opinions(list(compress(examples, asked)))[:, :heeded]
            return logits

        for language in teacher.languages:
            cached(self._opinion_file(self._name(teacher), language), partial(opinions, language))

    def ask_bundles(self, language: Language) -> None:
        """The parent is a teacher too, so that what it knows is not forgotten."""
        examples = self.to_label(language)
        for bundle in self._bundles:
            file = self._opinion_file(bundle.version, language)
            cached(file, partial(opinions_of, bundle, self.recipe, examples))

    def train_second_opinion(self, language: Language) -> None:
        settings, examples = self.recipe.second_opinions[language], self._taught(language, _WHOLE)
        network = self.setup.second_opinion_network(language)
        one_pass = self.recipe.networks.restorer == "one-pass"
        restorer = self.setup.restorer(self.out) if one_pass else None
        lesson = self.setup.lessons.second_opinion(network.tokenizer, restorer)
        words, rate = self.recipe.batch_words, settings.learning_rate

        def learn(name: str, rows: int) -> None:
            drawn = self._drawn(examples, rows)
            self.setup.fit(name, network, drawn, lesson, words=words, learning_rate=rate)

        learn(f"second-opinion-{language}", settings.rows)
        if self.parent:
            earlier = self.setup.second_opinion_network(language).bert
            move_towards(network.bert.parameters(), earlier.parameters(), self.recipe.parent_share)
        elif settings.narrowed:
            rng = self.setup.rng()
            sample = batched(self._drawn(examples, _PRUNING_ROWS), words, rng)
            texts = fed(lambda at: lesson.show(sample[at], rng)[:2], range(len(sample)))
            narrow(network, settings.narrowed, list(texts))
            learn(f"narrowed-{language}", settings.narrowed.rows)
        export_second_opinion(network, self.out, language)

    def train_classifier(self) -> None:
        network = self.setup.classifier_network(self.out)
        examples = [example for language in COVERED for example in self._taught(language, _FAST)]
        drawn = self._drawn(examples, self.recipe.classifier_rows)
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

    @property
    def _bundles(self) -> list[Bundle]:
        return [*filter(None, [self.parent]), *self.teachers]

    def _opinion_file(self, teacher: str, language: Language) -> Path:
        return self.work / f"{teacher}-{language}.npy"

    def _fine_tuned(self, language: Language) -> list[Teacher]:
        return [each for each in self.recipe.teachers if language in each.languages]

    def _is_taught(self, language: Language) -> bool:
        return bool(self._bundles or self._fine_tuned(language))

    def _known(self, language: Language, part: int) -> NDArray[np.float32]:
        """What the `part` of the parent makes of the rows to label."""
        assert self.parent
        file = self._opinion_file(self.parent.version, language)
        logits: NDArray[np.float32] = np.load(file)[part]
        return logits

    def _in_doubt(self, examples: list[Example], language: Language) -> list[Example]:
        with kept_for_good():
            return in_doubt(examples, self._known(language, _FAST)) if self.parent else examples

    def _taught(self, language: Language, part: int) -> list[Example]:
        """What the `part` of a bundle learns from, once the teachers have been consulted."""
        examples, teachers = self.to_label(language), self._fine_tuned(language)
        if not self._is_taught(language):
            return examples
        opinions = [np.load(self._opinion_file(self._name(each), language)) for each in teachers]
        opinions += [
            np.load(self._opinion_file(each.version, language))[_WHOLE] for each in self._bundles
        ]
        weights = [each.weight for each in teachers] + [1] * len(self._bundles)
        if part == _WHOLE:
            examples = self._in_doubt(examples, language)
        known = self._known(language, part) if self.parent else None
        with kept_for_good():
            return taught(examples, opinions, known, weights)

    def _drawn(self, examples: Sequence[Example], rows: int) -> list[Example]:
        rng = self.setup.rng()
        with kept_for_good():
            return surrounded(draw(examples, [e.weight for e in examples], rows, rng), rng)

    def _name(self, teacher: Teacher) -> str:
        return f"teacher-{self.recipe.teachers.index(teacher)}"

    def _examples_for(self, language: Language) -> list[Example]:
        # Foreign text is mostly in Latin letters, so the English network is the one that meets it.
        chinese = language is Language.CHINESE
        return [e for e in self.examples if (e.language is Language.CHINESE) == chinese]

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
