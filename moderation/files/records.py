"""Stream a file's records, in whichever format its name says."""

import gzip
import io
import json
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path, PurePath
from typing import IO, Any, NamedTuple, TextIO

from moderation.domain.errors import InputError
from moderation.files import chats, documents, tables

STANDARD_INPUT = Path("-")
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
SUFFIXES = (*JSON_SUFFIXES, *tables.SEPARATORS, ".xlsx")
_FORMATS = (*SUFFIXES, ".zip", ".txt")
_AS_JSON = "export the chat as JSON, or save it as a table"
_UNREADABLE = {
    **dict.fromkeys((".xls", ".xlsb", ".xlsm", ".ods", ".numbers"), "save it as .xlsx or .csv"),
    **dict.fromkeys((".html", ".htm", ".mht", ".xml"), f"markup cannot be read: {_AS_JSON}"),
    **dict.fromkeys((".doc", ".docx", ".rtf", ".pdf"), "save it as plain text, one post a line"),
}
_MARKUP = re.compile(r"\s*<(?:!doctype|html|\?xml)\b", re.IGNORECASE)
_JSON = re.compile(r'\s*(?:\[\s*)?\{\s*(?:"|$)|\s*\[\s*$')
_SLACK_DAY = re.compile(r"\d{4}-\d\d-\d\d\.json")
_CHUNK = 1 << 20  # characters: an export may be one line of any length


@dataclass(frozen=True, kw_only=True)
class Layout:
    """How a file differs from the usual."""

    text_column: str = "text"
    label_column: str = "harmful"
    encoding: str = "utf-8"
    format: str | None = None  # a suffix, for a file whose name does not tell


class Record(NamedTuple):
    place: str  # for an error's message, as "line 3"
    values: Mapping[str, Any]  # by column
    from_chat: bool = False  # then the values are a `ChatMessage`
    mentions: int = 0
    has_attachment: bool = False


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_records(path: Path, layout: Layout) -> Iterator[Record]:
    """Blank lines, empty rows and a chat platform's own notices are no records."""
    try:
        yield from _records(path, _format_of(path, layout), layout)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except UnicodeError:
        raise InputError(
            f"{path}: not {layout.encoding.upper()} text; save it as UTF-8, "
            "or name its --encoding, such as gb18030 or utf-16"
        ) from None
    except (OSError, EOFError, LookupError, SyntaxError, zlib.error, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def _format_of(path: Path, layout: Layout) -> str:
    if layout.format is None:
        if advice := _UNREADABLE.get(suffix_of(path)):
            raise InputError(advice)
        return suffix_of(path)
    if (named := f".{tables.plain(layout.format).lstrip('.')}") not in _FORMATS:
        raise InputError(f"--format should be one of {', '.join(each[1:] for each in _FORMATS)}")
    return named


def _records(path: Path, suffix: str, layout: Layout) -> Iterator[Record]:
    if path.is_dir():
        files = {file.relative_to(path): partial(file.open, "rb") for file in path.rglob("*.json")}
        yield from _exports(files, path.resolve().name, layout)
        return
    with _open(path) as content:
        if suffix == ".zip":
            yield from _zipped(content, layout)
        elif suffix == ".xlsx":
            rows = tables.sheet_rows(content.read(), layout.text_column)
            yield from _table(rows, layout, is_sheet=True)
        else:
            with io.TextIOWrapper(content, layout.encoding, newline="") as stream:
                yield from _text(stream, suffix, _slack_channel(path.absolute()), layout)


def _open(path: Path) -> Any:
    if path == STANDARD_INPUT:
        return open(sys.stdin.fileno(), "rb", closefd=False)
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def _zipped(content: IO[bytes], layout: Layout) -> Iterator[Record]:
    seekable = content if content.seekable() else io.BytesIO(content.read())
    try:
        with zipfile.ZipFile(seekable, metadata_encoding="utf-8") as archive:
            # Windows PowerShell parts the folders with backslashes.
            members = {
                Path(name.replace("\\", "/")): partial(archive.open, name)
                for name in archive.namelist()
            }
            yield from _exports(members, "", layout)
    except (RuntimeError, UnicodeError):
        raise InputError(
            "it has a password, an unusual compression, or names or texts that are not UTF-8: "
            "unpack it, and name the folder"
        ) from None


def _exports(
    files: Mapping[Path, Callable[[], IO[Any]]], folder: str, layout: Layout
) -> Iterator[Record]:
    """Slack's has a file for each channel and day. The others' folders of media are left out."""
    telegrams = {name.parent for name in files if name.name == "result.json"}
    named = [
        name
        for name in files
        if name.suffix.lower() == ".json"
        and not any(part.startswith(".") or part.endswith("_Files") for part in name.parts)
        and (name.name == "result.json" or telegrams.isdisjoint(name.parent.parents))
    ]
    if not (chosen := [name for name in named if _SLACK_DAY.fullmatch(name.name)] or named):
        raise InputError(f"it holds no .json file: {_AS_JSON}")
    for name in sorted(chosen):
        with io.TextIOWrapper(files[name](), layout.encoding, newline="") as stream:
            try:
                for record in _text(stream, ".json", _slack_channel(folder / name), layout):
                    yield record._replace(place=f"{name}: {record.place}")
            except InputError as error:
                raise InputError(f"{name}: {error}") from None


def _slack_channel(path: PurePath) -> str:
    return path.parent.name if _SLACK_DAY.fullmatch(path.name) else ""


def _text(stream: TextIO, suffix: str, channel: str, layout: Layout) -> Iterator[Record]:
    blank, first = 0, stream.readline(_CHUNK).removeprefix("\ufeff")
    while first.isspace():
        blank, first = blank + 1, stream.readline(_CHUNK)
    if "\0" in first[:2]:  # UTF-16 with no byte order mark
        raise UnicodeError
    if layout.format is None and _MARKUP.match(first):
        raise InputError(_UNREADABLE[".html"])
    if suffix in JSON_SUFFIXES and _starts_a_document(first, suffix):
        yield from _document(
            chain([first], iter(partial(stream.read, _CHUNK), "")), channel, layout
        )
        return
    first += "" if first.endswith(("\r", "\n")) else stream.readline()
    lines = chain(["\n"] * blank, [first], stream)
    filled = ((f"line {at}", line) for at, line in enumerate(lines, start=1) if line.strip())
    if separators := tables.SEPARATORS.get(suffix):
        yield from _table(tables.separated_rows(lines, separators, layout.text_column), layout)
    elif suffix in JSON_SUFFIXES:
        for place, line in filled:
            if (values := _object(line)) is None:
                raise InputError(f"{place}: each line should be one JSON object")
            yield Record(place, values)
    elif layout.format is None and _JSON.match(first):
        raise InputError("it looks like JSON: name --format json, or txt for one text a line")
    else:
        for place, line in filled:
            yield Record(place, {layout.text_column: line.rstrip("\r\n")})


def _starts_a_document(line: str, suffix: str) -> bool:
    """Or else each line is an object, as some programs write into a .json file too."""
    if suffix == ".json" and line.lstrip()[:1] in ("{", ""):
        values = _object(line)
        return values is None or not documents.HOLDERS.isdisjoint(values)
    return line.lstrip().startswith("[")


def _object(line: str) -> dict[str, Any] | None:
    try:
        found = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return found if isinstance(found, dict) else None


def _document(chunks: Iterable[str], channel: str, layout: Layout) -> Iterator[Record]:
    for number, (item, named) in enumerate(documents.read_items(chunks), start=1):
        place = f"item {number}"
        if not isinstance(item, dict):
            yield Record(place, {layout.text_column: item})
        elif (read := chats.reader_of(item)) is None:
            yield Record(place, item)
        else:
            try:
                message = read(item, named or channel)
            except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
                raise InputError(f"{place}: it is no message as its platform exports one") from None
            if message:
                yield Record(place, message.values, True, message.mentions, message.has_attachment)


def _table(rows: tables.Rows, layout: Layout, is_sheet: bool = False) -> Iterator[Record]:
    for number, values in tables.by_column(rows, layout.text_column, is_sheet=is_sheet):
        yield Record(f"line {number}", values)
