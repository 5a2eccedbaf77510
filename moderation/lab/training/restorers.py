"""Train and export the restorer that a recipe names."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import torch

from moderation.detect import bundle
from moderation.detect.readings import SLOTS
from moderation.detect.vocabulary import FEATURES, PADDING, UNKNOWN
from moderation.lab.training.corpus import Example
from moderation.lab.training.encoders import Encoder
from moderation.lab.training.export import export, word_input
from moderation.lab.training.groundwork import Groundwork
from moderation.lab.training.networks import RestorerNetwork
from moderation.lab.training.translator import TranslatorNetwork, export_translator

_WRITTEN_WORDS = 5_000  # the translator can only copy the rarer ones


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
