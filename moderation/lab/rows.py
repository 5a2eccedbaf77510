"""The one reader of text files: JSON Lines or plain lines, gzipped or not."""

import gzip
import sys
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, TextIO

from pydantic import BaseModel, BeforeValidator, Field, ValidationError, model_validator

from moderation.domain.errors import InputError
from moderation.domain.posts import MAX_POST_CHARACTERS
from moderation.domain.verdicts import Category
from moderation.settings import describe_errors

STANDARD_INPUT = Path("-")
_ENCODING = "utf-8-sig"
_JSON_SUFFIXES = {".jsonl", ".ndjson", ".json"}
_TABLE_SUFFIXES = {".csv", ".tsv", ".xlsx", ".xls"}


def _plain_keys(value: Any) -> Any:
    """`Text` is `text`, and a null is a value that the row does not give."""
    if not isinstance(value, dict):
        return value
    return {key.strip().lower(): item for key, item in value.items() if item is not None}


class Row(BaseModel, frozen=True):
    """A text and what its source says of it. A missing label is unknown, not 0."""

    text: str = Field(max_length=MAX_POST_CHARACTERS)
    harmful: bool | None = None
    labels: Annotated[dict[Category, bool], BeforeValidator(_plain_keys)] = {}
    original: str | None = None

    _normalise = model_validator(mode="before")(_plain_keys)


def read_rows(path: Path) -> Iterator[Row]:
    """Stream a file's rows, skipping blank lines. Its name says which format it has."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in _TABLE_SUFFIXES:
        raise InputError(f"{path}: save it as JSON Lines (.jsonl) or as one text a line (.txt)")
    is_json = suffix in _JSON_SUFFIXES
    try:
        with _open(path) as stream:
            for number, line in enumerate(stream, start=1):
                if line.strip():
                    yield _parse(line.rstrip("\n"), is_json, f"{path}, line {number}")
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def append_rows(path: Path, rows: Iterable[Row]) -> None:
    try:
        with path.open("a", encoding="utf-8") as stream:
            stream.writelines(row.model_dump_json(exclude_defaults=True) + "\n" for row in rows)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def _open(path: Path) -> TextIO:
    if path == STANDARD_INPUT:
        return open(sys.stdin.fileno(), encoding=_ENCODING, closefd=False)
    if path.suffix.lower() == ".gz":
        return gzip.open(path, "rt", encoding=_ENCODING)
    return path.open(encoding=_ENCODING)


def _parse(line: str, is_json: bool, place: str) -> Row:
    try:
        return Row.model_validate_json(line) if is_json else Row(text=line)
    except ValidationError as error:
        malformed = error.errors()[0]["type"] == "json_invalid"
        cause = (
            "each line should be one JSON object" if malformed else describe_errors(error.errors())
        )
        raise InputError(f"{place}: {cause}") from None
