"""Put a policy's values into TOML text, and keep the text's comments."""

import re
import tomllib
from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import suppress
from difflib import SequenceMatcher
from typing import Any

import tomli_w
import tomlkit
from tomlkit.exceptions import TOMLKitError

from moderation.domain.errors import ConfigError
from moderation.domain.messages import Message
from moderation.settings import parse_toml

_HEADING = re.compile(r"^\[policy\].*\n", re.MULTILINE)


def as_toml(values: Mapping[str, Any]) -> str:
    return tomli_w.dumps({"policy": values}, indent=2)


def rewritten(text: str, values: Mapping[str, Any]) -> str:
    """`text` with `values` as its `[policy]`."""
    wanted = parse_toml(text, "") | {"policy": values}
    # Some mixtures of dotted keys and tables cannot be edited in place, so each try is read back.
    for write in (_edited, _appended):
        with suppress(TOMLKitError, ValueError, KeyError):
            new = "".join(_with_comments(write(text, values), text))
            if _as_read(tomllib.loads(new)) == _as_read(wanted):
                return new
    raise ConfigError(Message("its [policy] cannot be rewritten"))


def _with_comments(new: str, old: str) -> Iterator[str]:
    """A table that tomlkit removes takes along the comments that head the next one."""
    before, after = (f"{text.rstrip()}\n".splitlines(keepends=True) for text in (old, new))
    kept = set(after)
    for _, start, end, first, last in SequenceMatcher(None, before, after).get_opcodes():
        yield from after[first:last]
        yield from (each for each in before[start:end] if each[0] == "#" and each not in kept)


def _edited(text: str, values: Mapping[str, Any]) -> str:
    # Below the comments, a new key would fall into an example's table once its "#" is removed.
    given = tomllib.loads(text).get("policy", {})
    added = {key: v for key, v in values.items() if key not in given and not isinstance(v, dict)}
    lines = tomli_w.dumps(added, indent=2)
    document = tomlkit.parse(_HEADING.sub(lambda heading: heading[0] + lines, text))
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
            for place, each in enumerate(value):
                if place == len(old) or str(old[place]) != str(each):
                    old.insert(place, each)
            del old[len(value) :]
        elif table.get(key) != value:
            table[key] = value


def _as_read(value: Any) -> Any:
    """A policy reads the entries of its lists as texts, so 1042 is "1042"."""
    if isinstance(value, dict):
        return {key: _as_read(each) for key, each in value.items()}
    return list(map(str, value)) if isinstance(value, list) else value
