"""Take the entries out of a list file, as people save one."""

import csv
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress

from moderation.domain.messages import Message, about

_COMMENT = re.compile(r"#(?![^\W\d])|#.* |//|! |!$|\[Adblock")  # but #hashtag is an entry
_SEPARATOR = re.compile(r"[,，;；、\t]")
_BRACKETED = re.compile(r"[({\[]")
_HEADER = re.compile(
    r"(?i)(?:text|phrase|word|keyword|term|domain|host|url)s?|词语?|关键词|敏感词|屏蔽词|域名"
)


def entries_in(text: str, name: str, read: Callable[[str], str]) -> tuple[str, ...]:
    """`read` raises a ValueError for an entry that it refuses, and gains the line here."""
    found = []
    for number, entry in _numbered(text, name.lower()):
        try:
            if entry := _unquoted(entry.strip()):
                found.append(read(entry))
        except ValueError as error:
            place = Message("%(file)s, line %(line)s", file=name, line=number)
            raise ValueError(about(place, error.args[0])) from None
    return tuple(dict.fromkeys(found))


def _numbered(text: str, name: str) -> Iterator[tuple[int, str]]:
    if text.lstrip().startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return _in_json(json.loads(text))
    lines = [
        (number, line.strip(" \r"))
        for number, line in enumerate(text.split("\n"), start=1)
        if line.strip() and not _COMMENT.match(line.strip())
    ]
    if name.endswith((".csv", ".tsv")) and len(lines) > 1:
        return _in_table(lines)
    return ((n, entry) for n, line in lines for entry in _in_line(line, alone=len(lines) == 1))


def _in_json(value: object) -> Iterator[tuple[int, str]]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _in_json(each) if isinstance(each, list) else [(1, str(each))]


def _in_table(lines: list[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """The column that a header names, or else the first."""
    delimiter = max(",;\t", key="".join(line for _, line in lines[:10]).count)
    rows = [(number, next(csv.reader([line], delimiter=delimiter))) for number, line in lines]
    named = (
        (place + 1, column)
        for place, (_, cells) in enumerate(rows[:3])
        for column, cell in enumerate(cells)
        if _HEADER.fullmatch(cell.strip())
    )
    first, column = next(named, (0, 0))
    return ((number, cells[column]) for number, cells in rows[first:] if column < len(cells))


def _in_line(line: str, *, alone: bool) -> list[str]:
    """One comma in a line among others belongs to its phrase, as do those of a pattern."""
    line = line.rstrip(",，;；、\t ")
    parts = _SEPARATOR.split(line)
    is_row = alone or len(parts) > 2 or "、" in line or "\t" in line
    return parts if is_row and not _BRACKETED.search(line) else [line]


def _unquoted(entry: str) -> str:
    quoted = len(entry) > 1 and entry[0] + entry[-1] in ('""', "''", "“”")
    return entry[1:-1].strip() if quoted else entry
