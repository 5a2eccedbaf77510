"""The whole training command, on a tiny recipe and tiny stand-ins for the pretrained models."""

import hashlib
import json
import math
import string
import subprocess
import tomllib
from dataclasses import replace
from pathlib import Path
from random import Random

import numpy as np
import onnx
import pytest
import tomli_w
import torch
from PIL import ImageFont
from transformers import BertConfig, BertForSequenceClassification, BertTokenizerFast

from moderation import Moderator
from moderation.detect.bundle.folder import Bundle
from moderation.detect.bundle.names import second_opinion_files
from moderation.detect.classify.second_opinion import Reader, to_pieces
from moderation.detect.runtime import sigmoid
from moderation.files.rows import Row
from moderation.lab.evaluate import roc_auc
from moderation.lab.training.data import chat_labels
from moderation.lab.training.data.chat_labels import own_label, text_hash
from moderation.lab.training.data.distil import taught
from moderation.lab.training.data.examples import as_text, plain_example
from moderation.lab.training.data.labels import targets
from moderation.lab.training.data.material import Lexicon, Template, read_messages
from moderation.lab.training.data.placeholders import PLACEHOLDERS
from moderation.lab.training.networks import losses
from moderation.lab.training.networks.reload import StoredNetwork
from moderation.lab.training.recipe import SHIPPED_RECIPE, FalseFlags, Source, read_recipe
from moderation.lab.training.stages import fit
from moderation.lab.training.stages.opinions import opinions_of
from moderation.lab.training.stages.seal import _by_false_flags
from moderation.settings import Settings
from tests.support.bundles import keyword_bundle
from tests.support.samples import HARMLESS, INSULT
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
    write_pretrained("bert")


def write_pretrained(folder):
    letters = [*string.ascii_lowercase, *(f"##{letter}" for letter in string.ascii_lowercase)]
    Path("pieces.txt").write_text(
        "\n".join(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters])
    )
    BertTokenizerFast("pieces.txt").save_pretrained(folder)
    sizes = {"hidden_size": 24, "intermediate_size": 24, "num_hidden_layers": 1, "num_labels": 6}
    BertForSequenceClassification(BertConfig(vocab_size=57, **sizes)).save_pretrained(folder)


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
        scores[message.harmful].append(verdict.score)
    assert roc_auc(scores[True], scores[False]) > 0.56  # chance is 0.50, give or take 0.02
    assert trained.check([INSULT])[0].model_version == Bundle(Path("out")).version
    assert len(np.load("out.work/detoxify.npy")) == 3
    assert "finished bundle" in subprocess.run(command, capture_output=True, text=True).stderr


def test_training_goes_on_from_a_bundle_and_adds_a_category():
    rows = [
        {"text": f"{who} {verb} the {thing}", "labels": {"spoiler": verb == "wins"}}
        for who in ("she", "he", "nobody", "the captain", "my sister")
        for verb in ("wins", "paints", "cleans")
        for thing in ("crown", "race", "island", "ship", "castle", "ring")
    ]
    Path("ours.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    write_pretrained("bert")
    teacher = {"model": "bert", "languages": ["en"], "learning_rate": 1e-3, "rows": 200}
    teacher |= {"fixed_layers": 1, "weight": 0.1}
    changes = {
        "restorer_rows": 200,
        "classifier_rows": 12_000,
        "classifier_learning_rate": 3e-3,
        "least_weight": 200,
        "new_texts": {"zh": 20, "en": 20},
        "teachers": [teacher, {"model": "bert", "languages": ["en"], "rows": 0, "weight": 0.1}],
        "second_opinions": {"zh": {"rows": 20}, "en": {"rows": 0}},
        "categories": {"spoiler": {"title": {"en": "spoiler", "zh": "剧透"}, "gravity": 0.1}},
        "sources": {"ours": {"weight": 500, "trust": 1}},
    }
    recipe = tomllib.loads(SHIPPED_RECIPE.read_text("utf-8"))
    recipe["continued"] |= changes
    del recipe["categories"]
    Path("recipe.toml").write_text(tomli_w.dumps(recipe), "utf-8")
    options = [
        "--from",
        "shipped",
        "--teacher",
        "shipped",
        "--recipe",
        "recipe.toml",
        "--out",
        "out",
    ]
    subprocess.run([*MODERATION, "train", "ours.jsonl", *options], check=True)

    parent, child = Bundle(), Bundle(Path("out"))
    assert list(child.manifest.categories) == [*parent.manifest.categories, "spoiler"]
    record = child.manifest.training
    assert (record.parent, record.earlier) == (parent.version, parent.manifest.training)
    assert record.teachers == [parent.version]
    assert record.data["ours.jsonl"] == hashlib.sha256(Path("ours.jsonl").read_bytes()).hexdigest()
    assert record.recipe["classifier_rows"] == 12_000
    asked = ~np.isnan(np.load("out.work/teacher-0-en.npy")[:, 0])
    fast = np.load(f"out.work/{parent.version}-en.npy")[1, :, 0]
    assert abs(fast[asked]).max() < abs(fast[~asked]).min()
    as_it_is = ~np.isnan(np.load("out.work/teacher-1-en.npy"))
    assert 0 < as_it_is[:, 0].sum() == as_it_is.sum() < asked.sum()
    texts = ["he wins the ship", INSULT, HARMLESS]
    spoiler, insult, harmless = Moderator(Settings(model=Path("out"))).check(texts)
    assert (spoiler.flagged, spoiler.category) == (True, "spoiler")
    assert (insult.flagged, insult.category, harmless.flagged) == (True, "abuse", False)


@pytest.mark.parametrize("language", ["zh", "en"])
def test_a_stored_transformer_is_read_back_as_it_was(language):
    weights, tokenizer = map(Bundle().read, second_opinion_files(language))
    outputs = len(Bundle().manifest.heads)
    network = StoredNetwork(weights).second_opinion(tokenizer, outputs).eval()
    keys, marks = ["you", "are", "傻", "瓜"], [False] * 4
    pieces, marked = torch.from_numpy(to_pieces(network.tokenizer, keys, marks))[:, None]
    [served] = Reader(weights, tokenizer).read([(keys, marks)])
    # The served one also rounds its activations to 8 bits.
    assert network(pieces, marked)[0].tolist() == pytest.approx(served, abs=0.5)


@pytest.mark.parametrize("language", ["zh", "en"])
def test_a_transformers_weights_lie_outside_its_loop_where_they_are_loaded_once(language):
    weights, _ = second_opinion_files(language)
    graph = onnx.load_from_string(Bundle().read(weights)).graph
    [loop] = graph.node
    assert loop.ByteSize() < graph.ByteSize() / 50


def test_our_own_labels_are_found_by_a_texts_hash(monkeypatch):
    ours = {text_hash("a"): "abuse,hate", text_hash("b"): "harmless", text_hash("c"): "?"}
    ours[text_hash("e")] = "rude"
    monkeypatch.setattr(chat_labels, "_labels", lambda: ours)
    a, b, c, d, e = (own_label(Row(text=text), ["abuse", "spam"]) for text in "abcde")
    assert (a.harmful, a.labels["abuse"], a.labels["spam"]) == (True, True, False)
    assert (b.harmful, c, d, e.harmful) == (False, None, Row(text="d"), False)
    calm, rude, harmful = (
        targets(row, ["abuse"], telling=set(), implied={}, detoxify={})[0] for row in (b, e, a)
    )
    assert calm < rude < 0.5 < harmful


def test_a_row_that_the_learner_gets_wrong_weighs_more():
    row, teachers = plain_example("x", [1.0]), [np.array([[5.0], [5.0]])]
    right, wrong = taught([row, row], teachers, np.array([[5.0], [-5.0]]))
    assert right.targets == wrong.targets
    assert wrong.weight > 5 * right.weight


def test_a_bundle_teaches_the_categories_that_it_has_by_their_names(tmp_path):
    bundle = Bundle(keyword_bundle(tmp_path / "bundle"))
    categories = dict.fromkeys(["spoiler", "threat"])
    recipe = read_recipe(SHIPPED_RECIPE).model_copy(update={"categories": categories})
    [[whole], [fast]] = opinions_of(bundle, recipe, [plain_example("stab", ())])
    assert whole.tolist() == pytest.approx(fast.tolist(), nan_ok=True)
    assert sigmoid(whole).tolist() == pytest.approx([0.9999, math.nan, 0.9999], nan_ok=True)


def test_unlabelled_chat_is_learnt_from_only_where_the_teachers_are_calm():
    post = replace(plain_example("x", [0.02]), source=Source(chat=True), labelled=False)
    [calm] = taught([post, post], [np.array([[-3.0], [1.0]])])
    assert calm.targets[0] < 1 / (1 + math.exp(3))


def test_calibration_puts_the_thresholds_at_the_wanted_false_flags():
    logits = np.random.default_rng(0).normal(-4, 2, 5000)
    wanted = FalseFlags(flagged=0.02, blocked=0.002)
    scaling = _by_false_flags(wanted, logits, [plain_example("x", [0])] * len(logits))
    scores = sigmoid([scaling.apply(row) for row in logits[:, None]])
    assert [(scores > bar).mean() for bar in (0.5, 0.95)] == pytest.approx([0.02, 0.002], abs=5e-4)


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
    heads = ["harmful", "abuse", "hate", "spam"]

    def known(telling=frozenset(), **row):
        values = targets(Row(text="x", **row), heads[1:], telling=telling, implied={}, detoxify={})
        return {head: v for head, v in zip(heads, values, strict=True) if not math.isnan(v)}

    assert known(harmful=False) == dict.fromkeys(heads, 0)
    assert {"abuse", "hate"}.isdisjoint(known(harmful=True))
    not_hate = known({"abuse"}, labels={"hate": False})
    assert not_hate["hate"] == 0
    assert {"harmful", "abuse"}.isdisjoint(not_hate)


def test_a_teacher_counts_by_its_weight_and_only_where_it_was_asked():
    rows = [plain_example("x", [np.nan])] * 2
    opinions = [np.array([[4.0], [np.nan]]), np.array([[-2.0], [-2.0]])]
    asked, unasked = taught(rows, opinions, weights=[0.5, 1])
    assert (*asked.targets, *unasked.targets) == pytest.approx((0.5, 0.119), abs=1e-3)


def test_teachers_fill_unknown_labels_and_are_drawn_towards_known_ones():
    row = plain_example("x", [1.0, math.nan])
    [lesson] = taught([row], [np.array([[-1.0, -4.0]]), np.array([[1.0, 0.0]])])
    assert 0.5 < lesson.targets[0] < 1
    assert lesson.targets[1] == pytest.approx(1 / (1 + math.exp(2)))


def test_of_one_rows_disguises_only_the_worst_is_learnt_from():
    logits = torch.tensor([[3.0], [-2.0], [1.0], [0.5]], requires_grad=True)
    rows, harmful = torch.tensor([0, 0, 0, 1]), torch.ones(2, 1)
    pieces = torch.arange(1, 5)[:, None]
    losses.second_opinion(
        lambda own, _: logits[own[:, 0] - 1], pieces, pieces, harmful, rows
    ).backward()
    assert logits.grad.flatten().ne(0).tolist() == [False, True, False, True]


def test_a_real_disguise_is_not_taught_as_plain_text():
    words = plain_example("ok 你个煞笔, 去堵搏吧", ()).words
    assert as_text(Lexicon().undisguised(words)) == "ok 你个傻逼, 去赌博吧"


def test_every_message_of_the_material_expands():
    texts = [message.expand(Random(0)) for message in read_messages()]
    assert len(texts) > 10_000
    assert all(text.strip() for text in texts)
    assert not [text for text in texts if any(f"<{name}>" in text for name in PLACEHOLDERS)]


def test_a_message_names_a_group_in_its_own_language():
    chinese, english = (
        Template(template=line, category=None, foreign=False).expand(Random(0))
        for line in ("我的邻居是<member>", "my neighbour is a <member> among <group>")
    )
    assert chinese.startswith("我的邻居是")
    assert not any(map(str.isascii, chinese))
    assert english.isascii()
    assert "<" not in english
