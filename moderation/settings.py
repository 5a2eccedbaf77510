"""One typed configuration: `MODERATION_*` variables over `moderation.toml` over the defaults."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import urlsplit

from platformdirs import user_data_path
from pydantic import BaseModel, Field, HttpUrl, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsError

from moderation.domain.errors import ConfigError
from moderation.domain.messages import Message, about, message_of
from moderation.domain.platforms import ConnectionSettings
from moderation.domain.policy import Policy
from moderation.domain.posts import MAX_BATCH_POSTS
from moderation.domain.rules.lists import entries_in
from moderation.domain.rules.own import LIST_FILES
from moderation.domain.validation import Section, describe_errors

Model = TypeVar("Model", bound=BaseModel)
CONFIG_NAME = "moderation.toml"
_BROKER_SCHEMES = ("redis", "rediss", "amqp", "amqps")
_TOML_PLACE = re.compile(r"(.*) \(at line (\d+), column (\d+)\)", re.DOTALL)


class QueueSettings(Section, frozen=True):
    batch_size: int = Field(256, ge=1, le=1000)
    lease_seconds: float = Field(30, ge=0.1, le=3600)
    sweep_seconds: float = Field(5, ge=0.1, le=3600)
    attempts: int = Field(4, ge=2, le=20)
    backlog: int = Field(1_000_000, ge=2)
    picture_megabytes: int = Field(1000, ge=1)
    key_posts_a_minute: int = Field(600_000, ge=MAX_BATCH_POSTS)


class ReviewSettings(Section, frozen=True):
    claim_seconds: float = Field(600, ge=0.1, le=86_400)
    undo_seconds: float = Field(5, ge=0, le=3600)
    deadline_hours: float = Field(24, gt=0, le=8760)


class SupportModel(Section, frozen=True):
    model: str
    harmful: tuple[str, ...] = Field(min_length=1)  # its labels that count as a flag
    language: Literal["zh", "en"] | None = None


class DetectorSettings(Section, frozen=True):
    restorer: bool = True
    auxiliary: str | None = None  # a TextAttack recipe; by default, our own variants
    support: tuple[SupportModel, ...] = ()


class Settings(
    BaseSettings,
    Section,
    frozen=True,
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

    @classmethod
    def for_database(cls, url: str) -> "Settings":
        """The defaults. Validating would let MODERATION_DATABASE_URL take this one's place."""
        return cls.model_construct(database_url=SecretStr(url))

    def address(self, path: str) -> str:
        return str(self.public_url).rstrip("/") + path

    def community_of(self, connection: str) -> str:
        named = self.connections[connection].community
        return connection if named is None else named

    @field_validator("broker_url")
    @classmethod
    def _known_broker(cls, url: SecretStr | None) -> SecretStr | None:
        if not url:
            return url
        address = urlsplit(url.get_secret_value())
        if address.scheme not in _BROKER_SCHEMES:
            schemes = ", ".join(f"{scheme}://" for scheme in _BROKER_SCHEMES)
            raise ValueError(Message("should start with one of %(schemes)s", schemes=schemes))
        # Or a part of the password is taken for the port, and the drivers' errors quote it.
        if "@" in address.path + address.query + address.fragment:
            raise ValueError(Message("percent-encode any / ? or # in its password"))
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
        return Path(named).expanduser().absolute()
    try:
        return next(filter(Path.exists, (Path.cwd() / CONFIG_NAME, home_config())), None)
    except OSError as error:
        raise ConfigError(about(error.filename or CONFIG_NAME, str(error.strerror))) from None


def home_config() -> Path:
    return home().absolute() / CONFIG_NAME


def hidden_config(in_use: Path | None) -> Path | None:
    """The data folder's file, if another is read in its place."""
    own = home_config()
    return own if in_use and own.exists() and own.resolve() != in_use.resolve() else None


def load_settings() -> Settings:
    path = config_path()
    return read_settings(path) if path else validated(Settings, {}, "a MODERATION_* variable")


def read_settings(path: Path) -> Settings:
    settings = parse_settings(read_text(path), path)
    return settings.model_copy(update={"policy": with_list_files(settings.policy, path.parent)})


def with_list_files(policy: Policy, folder: Path) -> Policy:
    """Read those that the policy names and does not hold yet."""
    lists = {key: dict(files) for key, files in policy.list_files.items()}
    for key, name in policy.files_named:
        if name not in lists.setdefault(key, {}):
            try:
                lists[key][name] = entries_in(read_text(folder / name), name, LIST_FILES[key][1])
            except ValueError as error:
                raise ConfigError(message_of(error)) from None
    return policy if lists == policy.list_files else policy.with_lists(lists)


def parse_settings(text: str, source: object) -> Settings:
    either = Message("%(source)s or a MODERATION_* variable", source=source)
    return validated(Settings, parse_toml(text, source), either)


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ConfigError(about(path, _unreadable(error))) from None
    except UnicodeDecodeError:
        raise ConfigError(about(path, Message("not UTF-8 text; save it as UTF-8"))) from None


def _unreadable(error: OSError) -> Message:
    if isinstance(error, FileNotFoundError):
        return Message("No such file or directory")
    return Message("cannot be read: %(cause)s", cause=error.strerror)


def parse_toml(text: str, source: object) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise ConfigError(about(source, _not_toml(str(error)))) from None


def _not_toml(cause: str) -> Message:
    """The parser speaks only English, so a translation gives just the place."""
    if found := _TOML_PLACE.fullmatch(cause):
        place = dict(zip(("cause", "line", "column"), found.groups(), strict=True))
        return Message("not valid TOML: %(cause)s (at line %(line)s, column %(column)s)", **place)
    return Message("not valid TOML: %(cause)s", cause=cause)


def validated(model: type[Model], values: Mapping[str, Any], source: object) -> Model:
    try:
        return model(**values)
    except ValidationError as error:
        raise ConfigError(about(source, describe_errors(error.errors(), model))) from None
    except SettingsError as error:
        hint = 'in a variable, write a list or a table as JSON, such as ["a", "b"]'
        raise ConfigError(about(source, f"{error}; {hint}")) from None
