"""The settings of a training run. `recipe.toml` holds the shipped ones and explains them."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from moderation.detect.bundle.manifest import Cascade
from moderation.domain.verdicts import Category, Language
from moderation.settings import parse_toml, read_text, validated

SHIPPED_RECIPE = Path(__file__).with_name("recipe.toml")


class Source(BaseModel, frozen=True, extra="forbid"):
    weight: PositiveFloat = 1
    implied: dict[Category, float] = {}
    placeholders: bool = False


class Teacher(BaseModel, frozen=True, extra="forbid"):
    model: str
    languages: list[Language] = Field(min_length=1)
    learning_rate: PositiveFloat
    rows: PositiveInt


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
    classifier_rows: PositiveInt
    batch_words: int = Field(ge=512)
    harmful_share: float = Field(gt=0, lt=1)
    cascade: Cascade
    networks: Networks = Networks()
    detoxify: str | None = None
    teachers: list[Teacher] = []
    new_texts: dict[Language, PositiveInt] = {}
    second_opinions: dict[Language, Pretrained] = {}
    sources: dict[str, Source] = {}

    def source(self, name: str) -> Source:
        return self.sources.get(name) or Source()


def read_recipe(path: Path) -> Recipe:
    return validated(Recipe, parse_toml(read_text(path), path), path)
