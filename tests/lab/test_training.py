"""The whole training command, on a tiny recipe and tiny stand-ins for the pretrained models."""

import json
import math
import string
import subprocess
from pathlib import Path
from random import Random

import numpy as np
import pytest
import torch
from PIL import ImageFont
from transformers import BertConfig, BertForSequenceClassification, BertTokenizerFast

from moderation import Category, Moderator
from moderation.detect.bundle.folder import Bundle
from moderation.detect.bundle.manifest import HEADS
from moderation.files.rows import Row
from moderation.lab.evaluate import roc_auc
from moderation.lab.training.data.corpus import as_text, plain_example
from moderation.lab.training.data.distil import taught
from moderation.lab.training.data.labels import targets
from moderation.lab.training.data.material import Lexicon, read_messages
from moderation.lab.training.networks import losses
from moderation.lab.training.stages import fit
from moderation.settings import Settings
from tests.support.samples import INSULT
from tests.support.servers import MODERATION

RECIPE = """
seed = 1
held_out = 0.05
harmful_share = 0.25
english_words = 500
han_characters = 300
glyph_epochs = 1
restorer_rows = 2000
classifier_rows = 20000
batch_words = 2048
detoxify = "bert"
new_texts = { en = 500 }
teachers = [{ model = "bert", languages = ["en"], learning_rate = 1e-3, rows = 300 }]
[cascade]
restore_confidence = 0.7
word_pair_weight = 0.7
doubt = [0.01, 0.99]
second_opinion_share = 0.5
[second_opinions.en]
model = "bert"
layers = 1
narrowed = { heads = [5], neurons = [10], rows = 100 }
learning_rate = 1e-3
rows = 300
"""
TABLES = {
    "character-structure/ids_lv1.txt": "赌\t⿰贝者\n堵\t⿰土者(.,J)\n",
    "character-splits/chaizi-jt.txt": "赌\t贝 者\n",
    "martian-script/spark-simple.json": json.dumps({"simple": "你", "spark": "伱"}),
    "en-innocent-words/false_positives.txt": "cockpit\nclassic\nshiitake\nassess\n",
}


def write_inputs():
    for name, content in TABLES.items():
        Path("tables", name).parent.mkdir(parents=True)
        Path("tables", name).write_text(content, encoding="utf-8")
    Path("recipe.toml").write_text(RECIPE)
    Path("font.ttf").write_bytes(ImageFont.load_default(12).font_bytes)
    rows = [{"text": f"you {word} wibble", "harmful": 1} for word in ("big", "old", "utter")]
    Path("ours.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    letters = [*string.ascii_lowercase, *(f"##{letter}" for letter in string.ascii_lowercase)]
    Path("pieces.txt").write_text(
        "\n".join(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters])
    )
    BertTokenizerFast("pieces.txt").save_pretrained("bert")
    sizes = {"hidden_size": 24, "intermediate_size": 24, "num_hidden_layers": 1, "num_labels": 6}
    BertForSequenceClassification(BertConfig(vocab_size=57, **sizes)).save_pretrained("bert")


def test_the_command_trains_a_bundle_that_has_learnt_something():
    write_inputs()
    options = ["--tables", "tables", "--recipe", "recipe.toml", "--font", "font.ttf"]
    command = [*MODERATION, "train", "ours.jsonl", "--out", "out", *options]
    subprocess.run(command, check=True)

    trained = Moderator(Settings(model=Path("out")))
    messages = Random(0).sample(list(read_messages()), 1000)
    scores = {True: [], False: []}
    verdicts = trained.check(message.expand(Random(0)) for message in messages)
    for message, verdict in zip(messages, verdicts, strict=True):
        scores[message.category is not None].append(verdict.score)
    assert roc_auc(scores[True], scores[False]) > 0.56  # chance is 0.50, give or take 0.02
    assert trained.check([INSULT])[0].model_version == Bundle(Path("out")).version
    assert len(np.load("out.work/detoxify.npy")) == 3
    assert "finished bundle" in subprocess.run(command, capture_output=True, text=True).stderr


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(fit, "_CHECKPOINT_SECONDS", -1)

    def train(name, stop_at=None):
        torch.manual_seed(0)
        network = torch.nn.Linear(3, 1)

        def show(batch, rng):
            if batch == stop_at:
                raise KeyboardInterrupt
            return [np.array(rng.random())]

        lesson = fit.Lesson(show, lambda net, goal: (net(torch.rand(3)) - goal).square().sum())
        fit.fit(network, range(9), lesson, learning_rate=0.1, checkpoint=tmp_path / name, seed=0)
        return network.weight.tolist()

    with pytest.raises(KeyboardInterrupt):
        train("broken.pt", stop_at=5)
    assert train("broken.pt", stop_at=2) == train("whole.pt")


def test_a_missing_label_is_unknown_and_not_zero():
    def known(telling=frozenset(), **row):
        values = targets(Row(text="x", **row), telling=telling, implied={}, teacher={})
        return {head: v for head, v in zip(HEADS, values, strict=True) if not math.isnan(v)}

    assert known(harmful=False) == dict.fromkeys(HEADS, 0)
    assert {"abuse", "hate"}.isdisjoint(known(harmful=True))
    not_hate = known({Category.ABUSE}, labels={"hate": False})
    assert not_hate["hate"] == 0
    assert {"harmful", "abuse"}.isdisjoint(not_hate)


def test_teachers_fill_unknown_labels_and_are_drawn_towards_known_ones():
    row = plain_example("x", [1.0, math.nan])
    [lesson] = taught([row], [np.array([[-1.0, -4.0]]), np.array([[1.0, 0.0]])])
    assert 0.5 < lesson.targets[0] < 1
    assert lesson.targets[1] == pytest.approx(1 / (1 + math.exp(2)))


def test_of_one_rows_disguises_only_the_worst_is_learnt_from():
    logits = torch.tensor([[3.0], [-2.0], [1.0], [0.5]], requires_grad=True)
    rows, harmful = torch.tensor([0, 0, 0, 1]), torch.ones(2, 1)
    losses.second_opinion(lambda *_: logits, None, None, harmful, rows).backward()
    assert logits.grad.flatten().ne(0).tolist() == [False, True, False, True]


def test_a_real_disguise_is_not_taught_as_plain_text():
    words = plain_example("ok 你个煞笔, 去堵搏吧", ()).words
    assert as_text(Lexicon().undisguised(words)) == "ok 你个傻逼, 去赌博吧"


def test_every_message_of_the_material_expands():
    texts = [message.expand(Random(0)) for message in read_messages()]
    assert len(texts) > 10_000
    assert all(text.strip() for text in texts)
