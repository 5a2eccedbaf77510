"""A bundle that scores by keywords, for tests that need exact scores or other categories."""

import hashlib
import json

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from scipy.special import logit

from moderation.detect.bundle.manifest import FORMAT, FORMAT_3_CATEGORIES
from moderation.detect.bundle.vocabulary import FEATURES, RESERVED
from moderation.detect.restore.readings import LISTED
from moderation.detect.restore.word_pairs import count_pairs

NOTE = {"en": "Reach out to them in private.", "zh": "请私下关心对方。"}
SEVEN = {name: traits.model_dump(mode="json") for name, traits in FORMAT_3_CATEGORIES.items()}
NINE = SEVEN | {
    "self_harm": {
        "title": {"en": "self-harm", "zh": "自伤"},
        "gravity": 1,
        "note": NOTE,
        "needs_help": True,
    },
    "doxxing": {"title": {"en": "doxxing", "zh": "人肉"}, "gravity": 0.9, "block": "never"},
}
# A text scores as the worst of its words, in each category.
KEYWORDS = {
    "idiot": {"abuse": 0.99},
    "silly": {"abuse": 0.7},
    "odd": {"abuse": 0.4},
    "stab": {"threat": 0.9999},
    "damn": {"profanity": 0.99, "abuse": 0.4},
    "hopeless": {"self_harm": 0.99},
    "address": {"doxxing": 0.99},
}
_PLAIN = ["you", "are", "an", "i", "feel", "see", "at", "lunch", "the", "is", "it", "her", "will"]
_HARMLESS = 0.001


def keyword_bundle(folder, categories=NINE, linear=None, **cascade):
    """A linear classifier gets half the say in English."""
    folder.mkdir()
    if linear:
        linear.save(folder / "linear-en.npz")
    words = [*_PLAIN, *KEYWORDS]
    vocabulary = {"words": words, "glyphs": "", "syllables": {}}
    (folder / "vocabulary.json").write_text(json.dumps(vocabulary))
    none = np.array([], str)
    table = np.zeros((0, LISTED), np.int32)
    np.savez(folder / "readings.npz", table=table, keys=none, join_keys=none, join_words=none)
    count = RESERVED + len(words)
    np.savez(folder / "word-pairs.npz", **count_pairs(np.arange(count), count))
    (folder / "classifier.onnx").write_bytes(_classifier(["", "", *words], categories))
    manifest = {
        "format": FORMAT,
        "files": {p.name: hashlib.sha256(p.read_bytes()).hexdigest() for p in folder.iterdir()},
        "calibration": {"zh": {}, "en": {"linear_share": 0.5} if linear else {}},
        "cascade": {
            "restore_confidence": 0.7,
            "word_pair_weight": 0.7,
            "doubt": [0.05, 0.97],
            "second_opinion_share": 0.75,
            **cascade,
        },
        "categories": categories,
    }
    (folder / "manifest.json").write_text(json.dumps(manifest))
    return folder


def _classifier(words, categories):
    rows = [[KEYWORDS.get(word, {}).get(name, _HARMLESS) for name in categories] for word in words]
    table = logit([[max(row), *row] for row in rows]).astype(np.float32)
    graph = helper.make_graph(
        [
            helper.make_node("Gather", ["features", "first"], ["ids"], axis=2),
            helper.make_node("Gather", ["table", "ids"], ["by_word"]),
            helper.make_node("ReduceMax", ["by_word"], ["logits"], axes=[1], keepdims=0),
            helper.make_node("Gather", ["by_word", "first"], ["evidence"], axis=2),
        ],
        "keywords",
        [
            helper.make_tensor_value_info(
                "features", TensorProto.INT32, ["texts", "words", FEATURES]
            )
        ],
        [helper.make_tensor_value_info(n, TensorProto.FLOAT, None) for n in ("logits", "evidence")],
        [numpy_helper.from_array(table, "table"), numpy_helper.from_array(np.array(0), "first")],
    )
    opset = helper.make_opsetid("", 17)
    return helper.make_model(graph, opset_imports=[opset], ir_version=8).SerializeToString()
