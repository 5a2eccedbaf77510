"""Any Hugging Face text classifier, as a support model or as a target."""

import threading
from collections.abc import Sequence
from typing import Any

import torch
import transformers

from moderation.domain.errors import ConfigError
from moderation.settings import SupportModel
from moderation.text.words import joined


class HubClassifier:
    def __init__(self, name: str) -> None:
        device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
        try:
            self._pipeline = transformers.pipeline("text-classification", name, device=device)
        except (OSError, ValueError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise ConfigError(f"the model {name} cannot be loaded: {cause}") from None
        self.labels: list[str] = [
            label for _, label in sorted((self._pipeline.model.config.id2label or {}).items())
        ]
        # A fast tokenizer cannot be used by two threads at once.
        self._lock = threading.Lock()

    def __call__(self, texts: Sequence[str]) -> list[list[float]]:
        """Each text's scores, in the order of `labels`."""
        with self._lock:
            answers: Any = self._pipeline(list(texts), top_k=None, truncation=True, batch_size=32)
        by_label = ({each["label"]: each["score"] for each in answer} for answer in answers)
        return [[scores[label] for label in self.labels] for scores in by_label]


class Support:
    def __init__(self, settings: SupportModel) -> None:
        self.language = settings.language
        self._classifier = HubClassifier(settings.model)
        labels = self._classifier.labels
        if unknown := set(settings.harmful).difference(labels):
            raise ConfigError(
                f"{settings.model} has no label {min(unknown)}; its labels: {', '.join(labels)}"
            )
        self._harmful = [labels.index(label) for label in settings.harmful]

    def __call__(self, texts: list[list[str]]) -> list[bool]:
        scored = self._classifier(list(map(joined, texts)))
        return [any(scores[at] >= 0.5 for at in self._harmful) for scores in scored]
