"""Read a table: separated values, or a sheet of a workbook."""

import csv
import io
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from itertools import chain, islice, zip_longest
from typing import Any

from moderation.domain.errors import InputError

SEPARATORS = {".csv": ",;\t|", ".tsv": "\t,;|"}
_TITLE_LINES = 30
_TITLE_LINES_OF_ONE_COLUMN = 3  # any row there is as wide as the header, so its place must tell

Rows = Iterator[tuple[int, list[str]]]  # each with its line


def plain(name: str) -> str:
    return name.strip().lower()


def no_column(text_column: str) -> str:
    return f"no column is named {text_column!r}: name the posts' column with --text-column"


def by_column(
    rows: Rows, text_column: str, *, is_sheet: bool
) -> Iterator[tuple[int, dict[str, Any]]]:
    """A cell beyond the header is a note in a sheet, but elsewhere the rest of a text."""
    filled = ((number, cells) for number, cells in rows if _width(cells))
    header = _header(filled, text_column)
    names = [name.strip() or f"column {place}" for place, name in enumerate(header, start=1)]
    if twice := [name for name in names if list(map(plain, names)).count(plain(name)) > 1]:
        raise InputError(f"two columns are named {twice[0]!r}")
    for number, cells in filled:
        if _width(cells) > len(names) and not is_sheet:
            raise InputError(
                f"line {number}: it has more cells than the header's {len(names)}; "
                "a text that holds the separator needs quotation marks"
            )
        if cells[: len(header)] != header:  # files that were joined repeat it
            yield number, dict(zip_longest(names, cells[: len(names)], fillvalue=""))


def separated_rows(lines: Iterator[str], separators: str, text_column: str) -> Rows:
    """The separator is the one that parts the text column's name from the others."""
    top = list(islice(lines, _TITLE_LINES))
    fitting = (
        (titles, separator)
        for titles, line in enumerate(top)
        for separator in separators
        if _names(_cells(line, separator), text_column)
    )
    titles, separator = next(fitting, (0, separators[0]))
    # A title need not close its quotation marks, so each line of it is read by itself.
    yield from enumerate((_cells(line, separator) for line in top[:titles]), start=1)
    yield from _quoted_rows(chain(top[titles:], lines), top[titles], separator, titles + 1)


def sheet_rows(content: bytes, text_column: str) -> Rows:
    import openpyxl
    from openpyxl.utils.escape import unescape

    try:
        # It warns of styles and extensions, which hold no rows.
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    except (TypeError, ValueError):
        raise InputError(
            "its styles or settings cannot be read: save it again, or as .csv"
        ) from None
    with closing(book):

        def rows(sheet: Any) -> Iterator[list[str]]:
            sheet.reset_dimensions()  # some programs write wrong ones
            for row in sheet.iter_rows(values_only=True):
                yield ["" if value is None else unescape(str(value)) for value in row]

        fitting = [
            sheet
            for sheet in book.worksheets
            if any(_names(cells, text_column) for cells in islice(rows(sheet), _TITLE_LINES))
        ]
        if len(fitting) > 1:
            names = ", ".join(sheet.title for sheet in fitting)
            raise InputError(f"several sheets have posts ({names}): save each as its own file")
        yield from enumerate(rows((fitting or book.worksheets)[0]), start=1)


def _header(rows: Rows, text_column: str) -> list[str]:
    """Only a title may stand above it. A row as wide as itself would make it one of the posts."""
    above: dict[int, int] = {}
    missing = no_column(text_column)
    for number, cells in islice(rows, _TITLE_LINES):
        width = _width(cells)
        if _names(cells, text_column):
            rival = next((line for line, other in above.items() if other >= width), None)
            if rival and (width > 1 or len(above) > _TITLE_LINES_OF_ONE_COLUMN):
                raise InputError(
                    f"line {rival} looks like the header, but {missing}; "
                    f"if line {number} is the header, delete the lines above it"
                )
            return cells[:width]
        above[number] = width
    raise InputError(missing)


def _quoted_rows(lines: Iterable[str], header: str, separator: str, number: int) -> Rows:
    """Spreadsheets quote a cell between tabs too, but most programs write it as it is."""
    taken: list[str] = []

    def noting() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line

    def each_line_is_a_row() -> bool:
        tabs = {line.count("\t") for line in taken if line.strip()}
        return separator == "\t" and tabs == {header.count("\t")}

    spaced = f"{separator} " in header
    reader = csv.reader(noting(), delimiter=separator, skipinitialspace=spaced, strict=True)
    while True:
        try:
            rows = [next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            if not each_line_is_a_row():
                raise InputError(f"line {number}: {error}; check its quotation marks") from None
            rows = []
        if not rows or (len(taken) > 1 and each_line_is_a_row()):
            if rows and "\t" not in header:
                raise InputError(
                    f"line {number}: its quotation mark may join {len(taken)} lines or be a part "
                    "of the text; name --format csv to join them, or --format txt"
                )
            rows = [line.rstrip("\r\n").split("\t") for line in taken]
        yield from enumerate(rows, start=number)
        number += len(taken)
        taken.clear()


def _cells(line: str, separator: str) -> list[str]:
    with suppress(csv.Error):
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [line]


def _names(cells: Sequence[str], column: str) -> bool:
    return plain(column) in map(plain, cells)


def _width(cells: Sequence[str]) -> int:
    return next((width for width in range(len(cells), 0, -1) if cells[width - 1].strip()), 0)
