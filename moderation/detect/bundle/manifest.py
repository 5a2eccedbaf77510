"""What a bundle says of itself: its format, categories, files, calibration and cascade."""

from pydantic import BaseModel, Field, JsonValue

from moderation.detect.runtime import Floats
from moderation.domain.categories import Bilingual, CategoryName, Traits
from moderation.domain.verdicts import Language

FORMAT = 4  # 3 did not name its categories, and 2 had no correction

_FORMAT_3_FIELDS = {"format", "files", "calibration", "cascade"}
FORMAT_3_CATEGORIES = {
    "abuse": Traits(title=Bilingual(en="abuse", zh="辱骂"), gravity=0.8),
    "hate": Traits(title=Bilingual(en="hate", zh="仇恨"), gravity=0.9),
    "threat": Traits(title=Bilingual(en="threat", zh="威胁"), gravity=1),
    "profanity": Traits(title=Bilingual(en="profanity", zh="脏话"), gravity=0.3, block="never"),
    "sexual": Traits(title=Bilingual(en="sexual", zh="色情"), gravity=0.8),
    "spam": Traits(title=Bilingual(en="spam", zh="广告诈骗"), gravity=0.7),
    "gambling": Traits(title=Bilingual(en="gambling", zh="赌博"), gravity=0.7),
}


class Scaling(BaseModel, frozen=True):
    """Platt scaling: turns a network's logit into that of the harmful score."""

    slope: float = 1
    intercept: float = 0
    upper_slope: float | None = None  # a further factor above 0.5, which places the block threshold

    def apply(self, logits: Floats) -> Floats:
        """The heads are along the last axis."""
        calibrated = logits.copy()
        harm = self.slope * logits[..., 0] + self.intercept
        calibrated[..., 0] = harm + ((self.upper_slope or 1) - 1) * harm.clip(0)
        return calibrated


class Calibration(BaseModel, frozen=True):
    fast: Scaling = Scaling()
    blended: Scaling = Scaling()
    # The linear classifier's weight against the networks'. The scalings hold for this one alone.
    linear_share: float | None = None


class Cascade(BaseModel, frozen=True, extra="forbid"):
    restore_confidence: float  # the restorer leaves a word alone when it is less sure than this
    word_pair_weight: float  # how far counts of neighbouring words may move its chances
    # A post that is not in doubt is restored only if a word is this likely to be disguised.
    suspicion: float | None = None
    doubt: tuple[float, float]  # the fast scores between which a second opinion is asked
    second_opinion_share: float  # its weight against the fast classifier's
    # What a disguise adds to the logit of harm, when it is on the very words that tell of harm.
    aimed_disguise: dict[Language, float] | None = None


class Provenance(BaseModel, frozen=True):
    """What the networks were trained from."""

    parent: str | None  # the version of the bundle that training continued from
    teachers: list[str] = []  # the versions of the other bundles that taught it
    commit: str | None
    recipe: dict[str, JsonValue]
    data: dict[str, str]  # name -> SHA-256
    earlier: "Provenance | None"  # the parent's own


class Manifest(BaseModel, frozen=True):
    format: int
    files: dict[str, str]  # name -> SHA-256
    calibration: dict[Language, Calibration]
    cascade: Cascade
    categories: dict[CategoryName, Traits] = Field(FORMAT_3_CATEGORIES, min_length=1)
    training: Provenance | None = None

    @property
    def heads(self) -> tuple[str, ...]:
        """The outputs of every classifier, in order."""
        return ("harmful", *self.categories)

    def canonical(self) -> str:
        """The JSON that is hashed and stored. An older bundle keeps its own, and so its version."""
        fields = _FORMAT_3_FIELDS if self.format <= 3 else None
        return self.model_dump_json(include=fields, exclude_none=bool(fields))
