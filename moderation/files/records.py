"""Stream a file's records, in whichever format its name says."""

import csv
import gzip
import io
import json
import sys
import warnings
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any, TextIO

from moderation.domain.errors import InputError

STANDARD_INPUT = Path("-")
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
SUFFIXES = (*JSON_SUFFIXES, ".csv", ".tsv", ".xlsx")
_TITLE_LINES = 30
_SEPARATORS = {".csv": ",;\t|", ".tsv": "\t,;|"}

Record = tuple[int, dict[str, Any]]  # its line, and its values by column


@dataclass(frozen=True, kw_only=True)
class Layout:
    """How a file differs from the usual."""

    text_column: str = "text"
    label_column: str = "harmful"
    encoding: str = "utf-8"
    format: str | None = None  # a suffix, for a file whose name does not tell


def plain(name: str) -> str:
    return name.strip().lower()


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_records(path: Path, layout: Layout) -> Iterator[Record]:
    """Blank lines and empty rows are no records."""
    suffix = f".{plain(layout.format).lstrip('.')}" if layout.format else suffix_of(path)
    try:
        if suffix in (".xls", ".ods", ".numbers"):
            raise InputError("save it as .xlsx or .csv")
        if suffix == ".xlsx":
            yield from _table(_sheet(path, layout), layout)
            return
        with _open(path, layout.encoding) as stream:
            lines = chain([next(stream, "").removeprefix("\ufeff")], stream)
            if suffix in _SEPARATORS:
                yield from _table(_separated(lines, _SEPARATORS[suffix], layout), layout)
                return
            for number, line in enumerate(lines, start=1):
                if line.strip() and suffix in JSON_SUFFIXES:
                    yield number, _object(line, number)
                elif line.strip():
                    yield number, {layout.text_column: line.rstrip("\r\n")}
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except UnicodeError:
        raise InputError(
            f"{path}: not {layout.encoding.upper()} text; save it as UTF-8, "
            "or name its --encoding, such as gb18030 or utf-16"
        ) from None
    except (OSError, EOFError, LookupError, SyntaxError, zlib.error, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def _open(path: Path, encoding: str) -> TextIO:
    if path == STANDARD_INPUT:
        return open(sys.stdin.fileno(), encoding=encoding, newline="", closefd=False)
    if path.suffix.lower() == ".gz":
        return gzip.open(path, "rt", encoding=encoding, newline="")
    return path.open(encoding=encoding, newline="")


def _object(line: str, number: int) -> dict[str, Any]:
    try:
        if isinstance(found := json.loads(line), dict):
            return found
    except (ValueError, RecursionError):
        pass
    raise InputError(f"line {number}: each line should be one JSON object")


def _is_header(cells: Sequence[str], layout: Layout) -> bool:
    return plain(layout.text_column) in map(plain, cells)


def _separated(
    lines: Iterator[str], separators: str, layout: Layout
) -> Iterator[tuple[int, list[str]]]:
    """The separator is the one that parts the text column's name from the others."""
    top = list(islice(lines, _TITLE_LINES))
    number = 0
    try:
        fitting = (
            (skipped, separator)
            for skipped, line in enumerate(top)
            for separator in separators
            if _is_header(
                next(csv.reader([line], delimiter=separator, skipinitialspace=True)), layout
            )
        )
        skipped, separator = next(fitting, (0, separators[0]))
        spaced = f"{separator} " in top[skipped]
        reader = csv.reader(
            chain(top[skipped:], lines), delimiter=separator, skipinitialspace=spaced, strict=True
        )
        number = skipped + 1
        for cells in reader:
            yield number, cells
            number = skipped + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {number}: {error}; check its quotation marks") from None


def _sheet(path: Path, layout: Layout) -> Iterator[tuple[int, list[str]]]:
    import openpyxl
    from openpyxl.utils.escape import unescape

    # It warns of styles and extensions, which hold no rows.
    with warnings.catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    with closing(book):

        def rows(sheet: Any) -> Iterator[list[str]]:
            sheet.reset_dimensions()  # some programs write wrong ones
            for row in sheet.iter_rows(values_only=True):
                yield ["" if value is None else unescape(str(value)) for value in row]

        fitting = [
            sheet
            for sheet in book.worksheets
            if any(_is_header(cells, layout) for cells in islice(rows(sheet), _TITLE_LINES))
        ]
        if len(fitting) > 1:
            names = ", ".join(sheet.title for sheet in fitting)
            raise InputError(f"several sheets have posts ({names}): save each as its own file")
        yield from enumerate(rows((fitting or book.worksheets)[0]), start=1)


def _table(rows: Iterable[tuple[int, list[str]]], layout: Layout) -> Iterator[Record]:
    filled = ((number, cells) for number, cells in rows if any(map(str.strip, cells)))
    header = next((c for _, c in islice(filled, _TITLE_LINES) if _is_header(c, layout)), None)
    if header is None:
        raise InputError(
            f"no column is named {layout.text_column!r}: name the posts' column with --text-column"
        )
    while not header[-1].strip():
        header.pop()
    names = [name.strip() or f"column {place}" for place, name in enumerate(header, start=1)]
    if twice := [name for name in names if list(map(plain, names)).count(plain(name)) > 1]:
        raise InputError(f"two columns are named {twice[0]!r}")
    for number, cells in filled:
        if any(map(str.strip, cells[len(names) :])):
            raise InputError(
                f"line {number}: it has more cells than the header's {len(names)}; "
                "a text that holds the separator needs quotation marks"
            )
        if cells[: len(header)] != header:  # files that were joined repeat it
            yield number, dict(zip_longest(names, cells[: len(names)], fillvalue=""))
