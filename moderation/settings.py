"""One typed configuration: `MODERATION_*` variables over `moderation.toml` over the defaults."""

import os
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args
from urllib.parse import urlsplit

from platformdirs import user_data_path
from pydantic import BaseModel, Field, HttpUrl, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsError

from moderation.domain.errors import ConfigError
from moderation.domain.platforms import ConnectionSettings
from moderation.domain.policy import Policy
from moderation.domain.posts import MAX_BATCH_POSTS

Model = TypeVar("Model", bound=BaseModel)
_BROKER_SCHEMES = ("redis", "rediss", "amqp", "amqps")
_ERRORS_SHOWN = 5


class QueueSettings(BaseModel, frozen=True, extra="forbid"):
    batch_size: int = Field(64, ge=1, le=1000)
    lease_seconds: float = Field(30, ge=0.1, le=3600)
    sweep_seconds: float = Field(5, ge=0.1, le=3600)
    attempts: int = Field(4, ge=2, le=20)
    backlog: int = Field(1_000_000, ge=2)
    key_posts_a_minute: int = Field(600_000, ge=MAX_BATCH_POSTS)


class ReviewSettings(BaseModel, frozen=True, extra="forbid"):
    claim_seconds: float = Field(600, ge=0.1, le=86_400)
    undo_seconds: float = Field(5, ge=0, le=3600)
    deadline_hours: float = Field(24, gt=0, le=8760)


class SupportModel(BaseModel, frozen=True, extra="forbid"):
    model: str
    harmful: tuple[str, ...] = Field(min_length=1)  # its labels that count as a flag
    language: Literal["zh", "en"] | None = None


class DetectorSettings(BaseModel, frozen=True, extra="forbid"):
    restorer: bool = True
    auxiliary: str | None = None  # a TextAttack recipe; by default, our own variants
    support: tuple[SupportModel, ...] = ()


class Settings(
    BaseSettings,
    frozen=True,
    extra="forbid",
    env_prefix="MODERATION_",
    env_nested_delimiter="__",
    env_ignore_empty=True,
):
    database_url: SecretStr | None = None
    broker_url: SecretStr | None = None
    model: Path | None = None
    threads: int | None = Field(None, ge=1, le=256)
    public_url: HttpUrl = HttpUrl("http://127.0.0.1:8000")
    log_format: Literal["text", "json"] = "text"
    retention_days: float | None = Field(None, gt=0, le=36_500)
    inlet: str | None = Field(None, pattern=r"^[\w.-]{1,200}$")
    connections: dict[Annotated[str, Field(pattern=r"^[\w-]{1,64}$")], ConnectionSettings] = {}
    detector: DetectorSettings = DetectorSettings()
    policy: Policy = Policy()
    queue: QueueSettings = QueueSettings()
    review: ReviewSettings = ReviewSettings()

    def address(self, path: str) -> str:
        return str(self.public_url).rstrip("/") + path

    def community_of(self, connection: str) -> str:
        named = self.connections[connection].community
        return connection if named is None else named

    @field_validator("broker_url")
    @classmethod
    def _known_broker(cls, url: SecretStr | None) -> SecretStr | None:
        if url and urlsplit(url.get_secret_value()).scheme not in _BROKER_SCHEMES:
            raise ValueError(f"should start with one of {'://, '.join(_BROKER_SCHEMES)}://")
        return url

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings


def home() -> Path:
    """The data folder. Only the embedded database creates it."""
    named = os.environ.get("MODERATION_HOME")
    return Path(named).expanduser() if named else user_data_path("moderation")


def config_path() -> Path | None:
    """The file that `MODERATION_CONFIG` names, or else the first `moderation.toml` found."""
    if named := os.environ.get("MODERATION_CONFIG"):
        return Path(named).expanduser()
    return next(filter(Path.exists, (Path("moderation.toml"), home() / "moderation.toml")), None)


def load_settings() -> Settings:
    path = config_path()
    if path is None:
        return validated(Settings, {}, "a MODERATION_* variable")
    return parse_settings(read_text(path), path)


def parse_settings(text: str, source: object) -> Settings:
    return validated(Settings, parse_toml(text, source), f"{source} or a MODERATION_* variable")


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path}: not UTF-8 text; save it as UTF-8") from None


def parse_toml(text: str, source: object) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ConfigError(f"{source}: not valid TOML: {error}") from None


def validated(model: type[Model], values: Mapping[str, Any], source: object) -> Model:
    try:
        return model(**values)
    except ValidationError as error:
        raise ConfigError(f"{source}: {describe_errors(error.errors(), model)}") from None
    except SettingsError as error:
        raise ConfigError(f"{source}: {error}") from None


def describe_errors(
    errors: Iterable[Mapping[str, Any]], model: type[BaseModel] | None = None
) -> str:
    """Pydantic's findings as `key: what is allowed`, without the values, which may be secret."""
    lines = []
    for error in errors:
        place = [str(part) for part in error["loc"] if part != "[key]"]
        message = error["msg"].removeprefix("Value error, ")
        if error["type"] == "extra_forbidden":
            message = "unknown key"
            if model:
                message += f"; allowed here: {', '.join(_keys_at(model, place[:-1]))}"
        lines.append(f"{'.'.join(place)}: {message}" if place else message)
    more = [f"and {len(lines) - _ERRORS_SHOWN} more"] if len(lines) > _ERRORS_SHOWN else []
    return "; ".join(lines[:_ERRORS_SHOWN] + more)


def _keys_at(model: Any, place: list[str]) -> list[str]:
    for key in place:
        # A table such as `thresholds` is a dict or tuple whose values are all of one model.
        inner = [kind for kind in get_args(model) if kind is not ...]
        model = inner[-1] if inner else model.model_fields[key].annotation
    return list(model.model_fields)
