"""What a bundle says of itself: its format, files, calibration and cascade."""

from pydantic import BaseModel

from moderation.detect.runtime import Floats
from moderation.domain.verdicts import Category, Language

FORMAT = 3  # 2 had no correction; 1 no translator, synonyms, or `marks` for a second opinion
HEADS = ("harmful", *map(str, Category))  # the outputs of every classifier, in order


class Scaling(BaseModel, frozen=True):
    """Platt scaling: turns a network's logit into the log-odds that a post is harmful."""

    slope: float = 1
    intercept: float = 0

    def apply(self, logits: Floats) -> Floats:
        calibrated = logits.copy()
        calibrated[0] = self.slope * logits[0] + self.intercept
        return calibrated


class Calibration(BaseModel, frozen=True):
    fast: Scaling = Scaling()
    blended: Scaling = Scaling()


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
