"""The one reader of posts and their labels, for every command."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from moderation.detect.bundle.folder import shipped_categories
from moderation.domain.categories import CategoryName
from moderation.domain.errors import InputError
from moderation.domain.posts import MAX_POST_CHARACTERS, storable
from moderation.domain.validation import describe_errors
from moderation.files.records import Layout, Record, read_records
from moderation.files.tables import no_column, plain

LABEL_PREFIX = "labels."
_ALSO = {"是": "1", "否": "0"}
_AS_A_SPREADSHEET_WRITES = re.compile(r"([01])(?:[.,]0+)?(?:[eE][-+]?0+)?")


def _label(value: object, as_boolean: ValidatorFunctionWrapHandler) -> Any:
    if isinstance(value, str):
        typed = unicodedata.normalize("NFKC", value).strip()
        number = _AS_A_SPREADSHEET_WRITES.fullmatch(typed)
        value = number[1] if number else _ALSO.get(typed, typed)
    try:
        return as_boolean(value)
    except ValidationError:
        raise ValueError("a label should be 1/0, yes/no, true/false or 是/否, or empty") from None


_Label = Annotated[bool, WrapValidator(_label)]


class Row(BaseModel, frozen=True, coerce_numbers_to_str=True):
    """A text and what its source says of it. A missing label is unknown, not 0."""

    text: str = Field(max_length=MAX_POST_CHARACTERS)
    harmful: _Label | None = None
    labels: dict[CategoryName, _Label] = {}
    original: str | None = None

    def as_json(self) -> str:
        return self.model_dump_json(exclude_defaults=True)


def read_rows(
    path: Path, layout: Layout | None = None, categories: Iterable[str] = ()
) -> Iterator[Row]:
    """A column `labels.NAME` labels any category. These and the shipped ones need no prefix."""
    layout, bare = layout or Layout(), {*shipped_categories(), *categories}
    for record in read_records(path, layout):
        given = _given(record.values)
        nested = given.get("labels", {})
        columns = {
            name.removeprefix(LABEL_PREFIX): value
            for name, value in given.items()
            if name in bare or name.startswith(LABEL_PREFIX)
        }
        yield _row(
            path,
            record,
            layout,
            harmful=given.get(plain(layout.label_column)),
            labels=_given(nested) | columns if isinstance(nested, dict) else nested,
            original=_storable(given.get("original")),
        )


def read_posts(path: Path, layout: Layout) -> Iterator[tuple[str, Record]]:
    """Each text with its whole record. Labels are not read, so no column can be a wrong one."""
    for record in read_records(path, layout):
        yield _row(path, record, layout).text, record


def _given(values: Mapping[str, Any]) -> dict[str, Any]:
    """`Text` is `text`, and a null or an empty cell is a value that the row does not give."""
    return {plain(key): v for key, v in values.items() if v is not None and str(v).strip()}


def _storable(value: Any) -> Any:
    return storable(value) if isinstance(value, str) else value


def _row(path: Path, record: Record, layout: Layout, **fields: Any) -> Row:
    wanted = "text" if record.from_chat else plain(layout.text_column)
    if not (texts := [value for key, value in record.values.items() if plain(key) == wanted]):
        raise InputError(f"{path}: {record.place}: {no_column(layout.text_column)}")
    try:
        # A null is what a table's empty cell becomes in JSON.
        return Row(text="" if texts[0] is None else _storable(texts[0]), **fields)
    except ValidationError as error:
        raise InputError(f"{path}: {record.place}: {describe_errors(error.errors())}") from None


def append_rows(path: Path, rows: Iterable[Row]) -> None:
    with path.open("ab+") as stream:
        # An editor may have left the last line open.
        stream.seek(max(stream.tell() - 1, 0))
        stream.write(b"" if stream.read() in (b"", b"\n") else b"\n")
        stream.writelines(f"{row.as_json()}\n".encode() for row in rows)
