"""What the two papers' reproductions share."""

import gzip
import json
from collections.abc import Sequence
from pathlib import Path
from random import Random

from moderation.cli.lab.train import DEBIAN_FONT
from moderation.lab.training.data.examples import Example
from moderation.lab.training.data.material import Lexicon
from moderation.lab.training.data.tables import Tables
from moderation.lab.training.networks.encoders import Encoder
from moderation.lab.training.networks.fast import ClassifierNetwork
from moderation.lab.training.recipe import SHIPPED_RECIPE, Networks, read_recipe
from moderation.lab.training.stages.setup import TrainingSetup

Labelled = list[tuple[str, int]]


def read(data: Path, name: str) -> Labelled:
    """Distinct texts with their class numbers, shuffled."""
    with gzip.open(data / "papers" / f"{name}.jsonl.gz", "rt", encoding="utf-8") as lines:
        rows = {r["text"]: r.get("label", r.get("harmful")) for r in map(json.loads, lines)}
    return Random(0).sample(list(rows.items()), len(rows))


def training_setup(
    data: Path, work: Path, examples: Sequence[Example], embeddings: str
) -> TrainingSetup:
    work.mkdir(parents=True, exist_ok=True)
    changes = {"networks": Networks(embeddings=embeddings), "glyph_epochs": 2, "batch_words": 2048}
    return TrainingSetup(
        examples=examples,
        lexicon=Lexicon(),
        tables=Tables(data / "tables"),
        font=DEBIAN_FONT,
        recipe=read_recipe(SHIPPED_RECIPE).model_copy(update=changes),
        work=work,
    )


def classifier(
    setup: TrainingSetup, examples: Sequence[Example], name: str, networks: Networks
) -> ClassifierNetwork:
    network = ClassifierNetwork(Encoder(setup.embeddings(), networks), setup.outputs)
    setup.fit(name, network, examples, setup.lessons.plain(), words=2048, learning_rate=2e-3)
    return network


def table(rows: Sequence[dict[str, object]]) -> str:
    """As Markdown."""
    cells = [[f"{v:.3f}" if isinstance(v, float) else str(v) for v in row.values()] for row in rows]
    lines = [list(rows[0]), ["---"] * len(rows[0]), *cells]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)
