"""A model bundle: a folder of ONNX networks and plain arrays under a versioned manifest."""

import hashlib
import io
import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from moderation.detect.bundle.manifest import FORMAT, Manifest
from moderation.detect.bundle.names import (
    CORRECTION,
    MANIFEST,
    READINGS,
    VOCABULARY,
    WORD_PAIRS,
    linear_file,
)
from moderation.detect.bundle.vocabulary import Vocabulary, VocabularyFile
from moderation.detect.classify.correction import Correction
from moderation.detect.classify.linear import LinearClassifier
from moderation.detect.resolved import require_known
from moderation.detect.restore.readings import Readings
from moderation.detect.restore.word_pairs import WordPairs
from moderation.domain.categories import Categories
from moderation.domain.errors import BundleError
from moderation.domain.policy import Policy
from moderation.domain.validation import describe_errors
from moderation.domain.verdicts import Language

SHIPPED_BUNDLE = Path(__file__).parents[2] / "model"


class Bundle:
    def __init__(self, folder: Path | None = None, manifest: Manifest | None = None) -> None:
        """A `manifest` stands in for the folder's own, which training writes last."""
        self.folder = folder or SHIPPED_BUNDLE
        self.manifest = manifest or self._parse(self._bytes(MANIFEST))
        # The manifest holds every file's hash, so its own hash names the whole bundle.
        self.version = hashlib.sha256(self.manifest.canonical().encode()).hexdigest()[:12]

    def read(self, name: str) -> bytes:
        content = self._bytes(name)
        if hashlib.sha256(content).hexdigest() != self.manifest.files.get(name):
            raise BundleError(f"{self.folder / name} is damaged: it does not match {MANIFEST}")
        return content

    def verify(self) -> None:
        for name in self.manifest.files:
            self.read(name)

    def vet(self, policy: Policy) -> None:
        """The shipped categories count too, so that a policy outlives a return to an old model."""
        require_known(policy, {**self.manifest.categories, **shipped_categories()})

    def readings(self) -> Readings:
        content = VocabularyFile.model_validate_json(self.read(VOCABULARY))
        return Readings(Vocabulary(content), self.arrays(READINGS))

    def word_pairs(self) -> WordPairs:
        return WordPairs(self.arrays(WORD_PAIRS), self.manifest.cascade.word_pair_weight)

    def linear(self, language: Language) -> LinearClassifier | None:
        if not self.manifest.calibration[language].linear_share:
            return None
        arrays = self.arrays(linear_file(language))
        return LinearClassifier(arrays["steps"], *arrays["scale"].tolist())

    def correction(self) -> Correction | None:
        if CORRECTION not in self.manifest.files:
            return None
        arrays = self.arrays(CORRECTION)
        return Correction(*(arrays[name] for name in ("ids", "by_term", "by_logit")))

    def arrays(self, name: str) -> Mapping[str, NDArray[Any]]:
        with np.load(io.BytesIO(self.read(name)), allow_pickle=False) as arrays:
            return dict(arrays)

    def _bytes(self, name: str) -> bytes:
        try:
            return (self.folder / name).read_bytes()
        except OSError as error:
            raise BundleError(f"model bundle: {self.folder / name}: {error.strerror}") from None

    def _parse(self, content: bytes) -> Manifest:
        try:
            fields = json.loads(content)
            if fields["format"] > FORMAT:
                raise BundleError(
                    f"{self.folder} has bundle format {fields['format']}, and this release reads "
                    f"up to {FORMAT}: upgrade moderation"
                )
            return Manifest.model_validate(fields)
        except ValidationError as error:
            cause = describe_errors(error.errors())
        except (ValueError, KeyError, TypeError):
            cause = "it is not a JSON object with a format number"
        raise BundleError(f"{self.folder / MANIFEST} is damaged: {cause}")


@cache
def shipped_categories() -> Categories:
    return Bundle().manifest.categories
