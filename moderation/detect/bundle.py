"""A model bundle: a folder of ONNX networks and plain arrays under a versioned manifest."""

import hashlib
import io
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError

from moderation.detect.correction import Correction
from moderation.detect.readings import Readings
from moderation.detect.runtime import Floats
from moderation.detect.vocabulary import Vocabulary, VocabularyFile
from moderation.detect.word_pairs import WordPairs
from moderation.domain.errors import BundleError
from moderation.domain.verdicts import Category, Language
from moderation.settings import describe_errors

FORMAT = 3  # 2 had no correction; 1 no translator, synonyms, or `marks` for a second opinion
SHIPPED_BUNDLE = Path(__file__).parent.parent / "model"
HEADS = ("harmful", *map(str, Category))  # the outputs of every classifier, in order

MANIFEST = "manifest.json"
VOCABULARY = "vocabulary.json"
READINGS = "readings.npz"
WORD_PAIRS = "word-pairs.npz"
RESTORER = "restorer.onnx"
TRANSLATOR_ENCODER = "translator-encoder.onnx"
TRANSLATOR_DECODER = "translator-decoder.onnx"
CLASSIFIER = "classifier.onnx"
CORRECTION = "correction.npz"  # only an adapted bundle has it
BEAM = 3  # the words that a translator offers at each step


def second_opinion_files(language: Language) -> tuple[str, str]:
    """The network and its tokenizer."""
    return f"second-opinion-{language}.onnx", f"second-opinion-{language}.json"


FILES = (
    *(
        VOCABULARY,
        READINGS,
        WORD_PAIRS,
        RESTORER,
        TRANSLATOR_ENCODER,
        TRANSLATOR_DECODER,
        CLASSIFIER,
    ),
    *(name for language in Language for name in second_opinion_files(language)),
)


class Line(BaseModel, frozen=True):
    """Platt scaling: turns a network's logit into the log-odds that a post is harmful."""

    slope: float = 1
    intercept: float = 0

    def apply(self, logits: Floats) -> Floats:
        calibrated = logits.copy()
        calibrated[0] = self.slope * logits[0] + self.intercept
        return calibrated


class Calibration(BaseModel, frozen=True):
    fast: Line = Line()
    blended: Line = Line()


class Cascade(BaseModel, frozen=True, extra="forbid"):
    restore_confidence: float  # the restorer leaves a word alone when it is less sure than this
    word_pair_weight: float  # how far counts of neighbouring words may move its chances
    doubt: tuple[float, float]  # the fast scores between which a second opinion is asked
    second_opinion_share: float  # its weight against the fast classifier's


class Manifest(BaseModel, frozen=True):
    format: int
    files: dict[str, str]  # name -> SHA-256
    calibration: dict[Language, Calibration]
    cascade: Cascade


class Bundle:
    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or SHIPPED_BUNDLE
        content = self._bytes(MANIFEST)
        self.manifest = self._parse(content)
        # The manifest holds every file's hash, so its own hash names the whole bundle.
        self.version = hashlib.sha256(self.manifest.model_dump_json().encode()).hexdigest()[:12]

    def read(self, name: str) -> bytes:
        content = self._bytes(name)
        if hashlib.sha256(content).hexdigest() != self.manifest.files.get(name):
            raise BundleError(f"{self.folder / name} is damaged: it does not match {MANIFEST}")
        return content

    def verify(self) -> None:
        for name in self.manifest.files:
            self.read(name)

    def readings(self) -> Readings:
        content = VocabularyFile.model_validate_json(self.read(VOCABULARY))
        return Readings(Vocabulary(content), self._arrays(READINGS))

    def word_pairs(self) -> WordPairs:
        return WordPairs(self._arrays(WORD_PAIRS), self.manifest.cascade.word_pair_weight)

    def correction(self) -> Correction | None:
        if CORRECTION not in self.manifest.files:
            return None
        arrays = self._arrays(CORRECTION)
        return Correction(*(arrays[name] for name in ("ids", "by_term", "by_logit")))

    def _arrays(self, name: str) -> Mapping[str, NDArray[Any]]:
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
