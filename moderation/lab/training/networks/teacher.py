"""Full-size pretrained classifiers, which label text for the networks that are served."""

from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from moderation.detect.runtime import sigmoid
from moderation.detect.windows import by_length
from moderation.lab.training.data.corpus import Sources
from moderation.lab.training.data.examples import Example, as_text, targets_of
from moderation.lab.training.hardware import AT_ONCE, Arrays, device, infer
from moderation.lab.training.networks import losses
from moderation.lab.training.networks.pretrained import MOST_PIECES, NO_DROPOUT
from moderation.lab.training.stages.fit import Lesson, most_pieces
from moderation.text.words import is_han

# Our names for Detoxify's outputs: toxic, severe_toxic, obscene, threat, insult, identity_hate.
DETOXIFY = ("harmful", "severe", "profanity", "threat", "abuse", "hate")


class TeacherNetwork(nn.Module):
    def __init__(self, name: str, outputs: int, fixed_layers: int = 0) -> None:
        super().__init__()
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        # A run that fixes layers is a short one on a CPU, where dropout takes a quarter of a step.
        changes = NO_DROPOUT if fixed_layers else {}
        self.model = AutoModelForSequenceClassification.from_pretrained(
            name, num_labels=outputs, ignore_mismatched_sizes=True, **changes
        )
        # Words that the corpus lacks must stay where they are among those that it holds.
        self.model.get_input_embeddings().requires_grad_(False)
        if fixed_layers:
            self.model.base_model.embeddings.requires_grad_(False)
            self.model.base_model.encoder.layer[:fixed_layers].requires_grad_(False)

    def forward(self, pieces: Tensor, present: Tensor) -> Tensor:
        logits: Tensor = self.model(input_ids=pieces, attention_mask=present).logits
        return logits

    def lesson(self) -> Lesson[Sequence[Example]]:
        """Without disguises: its students see those, beside its label for the plain text."""

        def show(batch: Sequence[Example], _: Random) -> Arrays:
            texts = [as_text(example.words) for example in batch]
            return *self._encode(texts, most_pieces(batch)), targets_of(batch)

        return Lesson(show, losses.teacher)

    def opinions(self, examples: Sequence[Example]) -> NDArray[np.float32]:
        texts = [as_text(example.words) for example in examples]
        return self.label(texts) if texts else np.empty((0, self.model.num_labels), np.float32)

    def label(self, texts: Sequence[str]) -> NDArray[np.float32]:
        # By pieces, since a link has several times as many as a sentence of its length.
        lengths = [len(self._encode([text])[0][0]) for text in texts]
        batches = list(by_length(lengths, AT_ONCE[device().type]))
        return infer(self, batches, lambda batch: self._encode([texts[at] for at in batch]))

    def _encode(self, texts: list[str], longest: int = MOST_PIECES) -> Arrays:
        encoded = self.tokenizer(texts, padding=True, truncation=True, max_length=longest)
        return np.array(encoded["input_ids"]), np.array(encoded["attention_mask"])


def cached(path: Path, compute: Callable[[], NDArray[np.float32]]) -> NDArray[np.float32]:
    if not path.exists():
        np.save(path.with_suffix(".part.npy"), compute())
        path.with_suffix(".part.npy").replace(path)
    array: NDArray[np.float32] = np.load(path)
    return array


def detoxify_scores(sources: Sources, model: str, cache: Path) -> dict[str, dict[str, float]]:
    """By text, for the rows without Chinese whose sources leave labels open."""
    open_rows = (row for _, rows in sources for row in rows if row.harmful is not False)
    texts = list(dict.fromkeys(row.text for row in open_rows if not any(map(is_han, row.text))))
    logits = cached(cache, lambda: TeacherNetwork(model, len(DETOXIFY)).label(texts))
    scores = sigmoid(logits).tolist()
    return {
        text: dict(zip(DETOXIFY, values, strict=True))
        for text, values in zip(texts, scores, strict=True)
    }
