"""The settings of a training run. `recipe.toml` holds the shipped ones and explains them."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from moderation.detect.bundle.manifest import FORMAT_3_CATEGORIES, Cascade, Manifest
from moderation.domain.categories import CategoryName, Traits
from moderation.domain.verdicts import Language
from moderation.settings import parse_toml, read_text, validated

SHIPPED_RECIPE = Path(__file__).with_name("recipe.toml")


class Source(BaseModel, frozen=True, extra="forbid"):
    weight: PositiveFloat = 1
    trust: float = Field(0.4, ge=0, le=1)
    implied: dict[str, float] = {}
    placeholders: bool = False
    chat: bool = False
    natural: bool = False
    sample: float = Field(1, gt=0, le=1)


UNLISTED = Source()


class FalseFlags(BaseModel, frozen=True, extra="forbid"):
    flagged: float = Field(gt=0, lt=1)
    blocked: float = Field(gt=0, lt=1)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.blocked >= self.flagged:
            raise ValueError("blocked should be less than flagged")
        return self


class Teacher(BaseModel, frozen=True, extra="forbid"):
    model: str
    languages: list[Language] = Field(min_length=1)
    learning_rate: PositiveFloat = 5e-5
    rows: NonNegativeInt  # with 0 it is a Detoxify model, and teaches as it is
    fixed_layers: NonNegativeInt = 0
    weight: PositiveFloat = 1


class Pruning(BaseModel, frozen=True, extra="forbid"):
    heads: list[PositiveInt]
    neurons: list[PositiveInt]
    rows: PositiveInt


class Pretrained(BaseModel, frozen=True, extra="forbid"):
    model: str
    layers: PositiveInt
    learning_rate: PositiveFloat
    rows: NonNegativeInt  # 0 leaves this second opinion out of the bundle
    narrowed: Pruning | None = None

    @model_validator(mode="after")
    def _a_size_a_layer(self) -> Self:
        sizes = self.narrowed
        if sizes and not len(sizes.heads) == len(sizes.neurons) == self.layers:
            raise ValueError(f"narrowed heads and neurons should list {self.layers} layers each")
        return self


class Networks(BaseModel, frozen=True, extra="forbid"):
    embeddings: Literal["pretrained", "word2vec"] = "pretrained"
    restorer: Literal["one-pass", "translator", "none"] = "one-pass"
    classifier: Literal["deep-cnn", "textcnn", "bilstm"] = "deep-cnn"
    fusion: Literal["early", "intermediate", "none"] = "early"


class Recipe(BaseModel, frozen=True, extra="forbid"):
    seed: int
    held_out: float = Field(gt=0, lt=1)
    english_words: PositiveInt
    han_characters: PositiveInt
    glyph_epochs: PositiveInt
    restorer_rows: PositiveInt
    restorer_learning_rate: PositiveFloat = 3e-3
    classifier_rows: PositiveInt
    classifier_learning_rate: PositiveFloat = 2e-3
    batch_words: int = Field(ge=512)
    parent_share: float = Field(0, ge=0, lt=1)
    teaching_doubt: tuple[float, float] = (-5, 4.5)
    least_weight: float = Field(0, ge=0)
    harmful_share: float = Field(gt=0, lt=1)
    false_flags: dict[Language, FalseFlags] = {}
    linear_share: dict[Language, Annotated[float, Field(ge=0, lt=1)]] = {}
    cascade: Cascade
    categories: dict[CategoryName, Traits] = {}
    boosts: dict[CategoryName, PositiveFloat] = {}
    networks: Networks = Networks()
    detoxify: str | None = None
    teachers: list[Teacher] = []
    new_texts: dict[Language, NonNegativeInt] = {}
    second_opinions: dict[Language, Pretrained] = {}
    sources: dict[str, Source] = {}

    def source(self, name: str) -> Source:
        return self.sources.get(name) or self.sources.get("other") or UNLISTED


def read_recipe(path: Path, parent: Manifest | None = None) -> Recipe:
    """A run that continues from a parent keeps its categories, and heeds `[continued]`."""
    values = parse_toml(read_text(path), path)
    changes = values.pop("continued", {})
    recipe = validated(Recipe, _merged(values, changes) if parent else values, path)
    first = parent.categories if parent else FORMAT_3_CATEGORIES
    return recipe.model_copy(update={"categories": first | recipe.categories})


def _merged(values: Any, changes: Any) -> Any:
    if not (isinstance(values, dict) and isinstance(changes, dict)):
        return changes
    return values | {key: _merged(values.get(key), changed) for key, changed in changes.items()}
