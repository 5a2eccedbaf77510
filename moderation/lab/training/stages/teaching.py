"""Ask the teachers about the rows, and mix their opinions with the rows' own labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from moderation.detect.bundle.folder import Bundle
from moderation.domain.verdicts import Language
from moderation.lab.training.data.dictionary import chinese_words
from moderation.lab.training.data.distil import in_doubt, new_texts, taught, unsettled, words_of
from moderation.lab.training.data.examples import Example, kept_for_good, of_language
from moderation.lab.training.networks.teacher import DETOXIFY, TeacherNetwork, cached
from moderation.lab.training.recipe import Teacher
from moderation.lab.training.stages.opinions import opinions_of
from moderation.lab.training.stages.setup import TrainingSetup

WHOLE, FAST = range(2)  # the two parts of a bundle's opinions
_FULL_WEIGHT_WORDS = 32  # a longer row costs more time and teaches no more


@dataclass(frozen=True)
class Teaching:
    setup: TrainingSetup
    parent: Bundle | None
    bundles: Sequence[Bundle]  # all that teach, the parent among them

    def to_label(self, language: Language) -> list[Example]:
        """A language's examples, and new texts made from them. It is the same at each call."""
        rng, least = self.setup.rng(), self.setup.recipe.least_weight
        with kept_for_good():
            # Labelling a row costs the same however seldom it is drawn, so light ones are merged.
            own = [
                replace(example, weight=max(weight, least))
                for example in of_language(self.setup.examples, language)
                for weight in [example.weight * min(1, _FULL_WEIGHT_WORDS / len(example.words))]
                if rng.random() * least <= weight
            ]
            count = self.setup.recipe.new_texts.get(language)
            if not (count and self._is_taught(language)):
                return own
            words = chinese_words() if language is Language.CHINESE else words_of(own)
            return own + new_texts(own, words, self.setup.lexicon, count, rng)

    def ask_teacher(self, teacher: Teacher) -> None:
        if teacher.rows:
            network = self._fine_tune(teacher)
        else:
            network = TeacherNetwork(teacher.model, len(DETOXIFY))
        heads = np.array(["harmful", *self.setup.recipe.categories])
        # Detoxify means its categories otherwise, and finds no harm in a scam.
        heeded = len(heads) if teacher.rows else 1

        def opinions(language: Language) -> NDArray[np.float32]:
            examples = self.to_label(language)
            asked = np.ones(len(examples), bool)
            if self.parent:
                asked = unsettled(fast := self._known(language, FAST))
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
        for bundle in self.bundles:
            file = self._opinion_file(bundle.version, language)
            cached(file, partial(opinions_of, bundle, self.setup.recipe, examples))

    def lessons_for(self, language: Language, part: int) -> list[Example]:
        """What the `part` of a bundle learns from, once the teachers have been consulted."""
        examples, teachers = self.to_label(language), self._teachers_of(language)
        if not self._is_taught(language):
            return examples
        opinions = [np.load(self._opinion_file(self._name(each), language)) for each in teachers]
        opinions += [
            np.load(self._opinion_file(each.version, language))[WHOLE] for each in self.bundles
        ]
        weights = [each.weight for each in teachers] + [1] * len(self.bundles)
        if part == WHOLE:
            examples = self._in_doubt(examples, language)
        known = self._known(language, part) if self.parent else None
        with kept_for_good():
            return taught(examples, opinions, known, weights)

    def _fine_tune(self, teacher: Teacher) -> TeacherNetwork:
        torch.manual_seed(self.setup.recipe.seed)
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
            self.setup.drawn(examples, teacher.rows),
            network.lesson(),
            words=self.setup.recipe.batch_words // 2,
            learning_rate=teacher.learning_rate,
        )
        return network

    def _opinion_file(self, teacher: str, language: Language) -> Path:
        return self.setup.work / f"{teacher}-{language}.npy"

    def _teachers_of(self, language: Language) -> list[Teacher]:
        return [each for each in self.setup.recipe.teachers if language in each.languages]

    def _is_taught(self, language: Language) -> bool:
        return bool(self.bundles or self._teachers_of(language))

    def _known(self, language: Language, part: int) -> NDArray[np.float32]:
        """What the `part` of the parent makes of the rows to label."""
        assert self.parent
        file = self._opinion_file(self.parent.version, language)
        logits: NDArray[np.float32] = np.load(file)[part]
        return logits

    def _in_doubt(self, examples: list[Example], language: Language) -> list[Example]:
        with kept_for_good():
            return in_doubt(examples, self._known(language, FAST)) if self.parent else examples

    def _name(self, teacher: Teacher) -> str:
        return f"teacher-{self.setup.recipe.teachers.index(teacher)}"
