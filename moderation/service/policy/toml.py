"""Put a policy's values into TOML text, and keep the text's comments."""

import tomllib
from collections.abc import Mapping, MutableMapping
from contextlib import suppress
from typing import Any

import tomli_w
import tomlkit
from tomlkit.exceptions import TOMLKitError

from moderation.domain.errors import ConfigError
from moderation.domain.messages import Message
from moderation.settings import parse_toml


def as_toml(values: Mapping[str, Any]) -> str:
    return tomli_w.dumps({"policy": values}, indent=2)


def rewritten(text: str, values: Mapping[str, Any]) -> str:
    """`text` with `values` as its `[policy]`."""
    wanted = parse_toml(text, "") | {"policy": values}
    # Some mixtures of dotted keys and tables cannot be edited in place, so each try is read back.
    for write in (_edited, _appended):
        with suppress(TOMLKitError, ValueError, KeyError):
            if _as_read(tomllib.loads(new := write(text, values))) == _as_read(wanted):
                return new
    raise ConfigError(Message("its [policy] cannot be rewritten"))


def _edited(text: str, values: Mapping[str, Any]) -> str:
    document = tomlkit.parse(text)
    _merge(document.setdefault("policy", tomlkit.table()), values)
    return document.as_string()


def _appended(text: str, values: Mapping[str, Any]) -> str:
    document = tomlkit.parse(text)
    document.pop("policy", None)
    return f"{document.as_string().rstrip()}\n\n{as_toml(values)}".lstrip()


def _merge(table: MutableMapping[str, Any], values: Mapping[str, Any]) -> None:
    for key in [key for key in table if key not in values]:
        del table[key]
    for key, value in values.items():
        if isinstance(value, dict) and isinstance(table.get(key), MutableMapping):
            _merge(table[key], value)
        elif isinstance(value, list) and isinstance(old := table.get(key), list):
            # In place, since an entry may have a comment of its own.
            wanted = set(_as_read(value))
            for place in reversed([at for at, each in enumerate(old) if str(each) not in wanted]):
                del old[place]
            if _as_read(old) == _as_read(value[: len(old)]):
                old.extend(value[len(old) :])
            else:
                table[key] = value
        elif table.get(key) != value:
            table[key] = value


def _as_read(value: Any) -> Any:
    """A policy reads the entries of its lists as texts, so 1042 is "1042"."""
    if isinstance(value, dict):
        return {key: _as_read(each) for key, each in value.items()}
    return list(map(str, value)) if isinstance(value, list) else value
