"""Have a Detoxify model score the English rows whose sources leave labels open."""

import json
from collections.abc import Iterator
from pathlib import Path
from random import Random

import numpy as np
from torch import Tensor, nn
from tqdm import tqdm
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from moderation.detect.runtime import Network, sigmoid, thread_count
from moderation.lab.training.corpus import Sources
from moderation.lab.training.pretrained import export_transformer
from moderation.lab.training.recipe import Recipe

_LONGEST = 160  # characters: short rows give the most labels for the time
# Our names for Detoxify's outputs: toxic, severe_toxic, obscene, threat, insult, identity_hate.
_OUTPUTS = ("harmful", "severe", "profanity", "threat", "abuse", "hate")


class DetoxifyNetwork(nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.model = AutoModelForSequenceClassification.from_pretrained(
            name, attn_implementation="eager"
        )

    def forward(self, pieces: Tensor) -> Tensor:
        logits: Tensor = self.model(input_ids=pieces).logits
        return logits


def teacher_scores(sources: Sources, recipe: Recipe, cache: Path) -> dict[str, dict[str, float]]:
    """Scores by text. `cache` keeps them, so that no text is scored twice."""
    cache.touch()
    # A run that was killed can leave half a line at the end.
    *lines, _ = cache.read_text(encoding="utf-8").split("\n")
    scores: dict[str, list[float]] = dict(map(json.loads, lines))
    missing = [text for text in _chosen(sources, recipe) if text not in scores]
    if recipe.teacher and missing:
        export_transformer(DetoxifyNetwork(recipe.teacher), cache.with_suffix(".onnx"))
        network = Network(cache.with_suffix(".onnx").read_bytes(), thread_count(None))
        tokenizer = AutoTokenizer.from_pretrained(recipe.teacher)
        with cache.open("w", encoding="utf-8") as stream:
            stream.writelines(line + "\n" for line in lines)
            for text in tqdm(missing, "teacher"):
                pieces = np.array([tokenizer.encode(text, truncation=True)])
                scores[text] = sigmoid(network(pieces=pieces)[0][0]).tolist()
                stream.write(json.dumps([text, scores[text]]) + "\n")
    return {text: dict(zip(_OUTPUTS, values, strict=True)) for text, values in scores.items()}


def _chosen(sources: Sources, recipe: Recipe) -> Iterator[str]:
    for name, rows in sources:
        if count := recipe.source(name).teacher_rows:
            texts = [r.text for r in rows if r.harmful is not False and len(r.text) <= _LONGEST]
            Random(recipe.seed).shuffle(texts)
            yield from texts[:count]
