"""Train and export the restorer that a recipe names."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

from moderation.detect import bundle
from moderation.detect.readings import SLOTS
from moderation.detect.vocabulary import FEATURES, PADDING, UNKNOWN
from moderation.domain.verdicts import Language
from moderation.lab.training.corpus import Example, draw
from moderation.lab.training.distil import with_word
from moderation.lab.training.encoders import Encoder
from moderation.lab.training.export import export, word_input
from moderation.lab.training.groundwork import Groundwork
from moderation.lab.training.networks import RestorerNetwork
from moderation.lab.training.translator import TranslatorNetwork, export_translator
from moderation.text.words import Word, is_han, split_words

_DRILLED = 0.5
_WRITTEN_WORDS = 5_000  # the translator can only copy the rarer ones


def rows_to_restore(ground: Groundwork) -> list[Example]:
    examples, count, rng = ground.undisguised, ground.recipe.restorer_rows, ground.rng()
    # Chinese needs more of the time: nearly every character has readings to choose between.
    weights = [e.weight**0.5 * (3 if e.language is Language.CHINESE else 1) for e in examples]
    drawn = draw(examples, weights, count, rng)
    # The corpus seldom holds some of the lexicon's words, and they are the ones that are disguised.
    entries: dict[bool, list[list[Word]]] = {True: [], False: []}
    for entry in ground.lexicon.categories:
        entries[is_han(entry)].append(split_words(entry, {}))

    def drilled(example: Example) -> Example:
        entry = rng.choice(entries[example.language is Language.CHINESE])
        return replace(example, words=with_word(example.words, entry, ground.lexicon, rng))

    return drawn + [drilled(e) for e in drawn if e.harmful and rng.random() < _DRILLED]


def train_one_pass(ground: Groundwork, drawn: Sequence[Example], name: str, out: Path) -> Encoder:
    network, words = RestorerNetwork(ground.embeddings()), ground.recipe.batch_words
    ground.fit(name, network, drawn, ground.lessons.restorer(), words=words, learning_rate=3e-3)
    inputs = {"features": word_input(FEATURES), "readings": word_input(SLOTS)}
    export(network, inputs, ["chances"], out / bundle.RESTORER, quantise=["Gather"])
    return network.encoder


def train_translator(ground: Groundwork, drawn: Sequence[Example], name: str, out: Path) -> None:
    vocabulary = ground.vocabulary
    uses = Counter(
        word.key for example in drawn for word in example.words if word.key in vocabulary.ids
    )
    written = ["", "", *(key for key, _ in uses.most_common(_WRITTEN_WORDS))]
    outputs = torch.from_numpy(vocabulary.encode([written])[0])
    outputs[:2, 0] = torch.tensor([PADDING, UNKNOWN])
    network, words = TranslatorNetwork(ground.embeddings(), outputs), ground.recipe.batch_words // 2
    ground.fit(name, network, drawn, ground.lessons.translator(), words=words, learning_rate=3e-3)
    export_translator(network, out)
