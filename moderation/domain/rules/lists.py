"""Take the entries out of a list file, as people save one."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain

from moderation.domain.messages import Message, about
from moderation.domain.rules.entries import as_domain

_COMMENT = re.compile(r"#(?![^\W\d])|#.* |//|! |!$|\[Adblock")  # but #hashtag is an entry
_DOMAINS_COMMENT = re.compile(rf"#|{_COMMENT.pattern}")
_GRADED = re.compile(r"[^,;\t]+[,;\t] ?\d{1,2}(?:[,;\t]|$)")  # an entry, and its level
_SEPARATOR = re.compile(r"[,，;；、\t]")
_BRACKETED = re.compile(r"[({\[]")
_HOSTS_LINE = re.compile(r"(?:\d{1,3}(?:\.\d{1,3}){3}|[\da-f]{0,4}::\S*)[ \t]+([^#,;]+)(?:#|$)")
_LOCAL = re.compile(r"[^.]+|[\d.]+|localhost\..*")  # the names that such a file starts with
_HEADER = re.compile(
    r"(?i)(?:text|phrase|word|keyword|term|domain|host|url)s?|词语?|关键[词字]|(?:敏感|屏蔽|违禁)词|域名"
)
_TITLE_ROWS, _NARROW_TITLE_ROWS = 3, 30
_NO_COLUMN = Message("name the entries' column or key `word` or `domain`")

_Numbered = Iterable[tuple[int, str]]  # with their lines


def entries_in(text: str, name: str, read: Callable[[str], str]) -> tuple[str, ...]:
    """`read` raises a ValueError for an entry that it refuses, and gains the line here."""
    found = []
    try:
        entries = list(_numbered(text, name.lower(), of_domains=read is as_domain))
    except (ValueError, csv.Error) as error:
        raise ValueError(about(name, error.args[0])) from None
    for number, entry in entries:
        try:
            if entry := _unquoted(entry.strip()):
                found.append(read(entry))
        except ValueError as error:
            place = Message("%(file)s, line %(line)s", file=name, line=number)
            raise ValueError(about(place, error.args[0])) from None
    return tuple(dict.fromkeys(found))


def _numbered(text: str, name: str, *, of_domains: bool) -> _Numbered:
    if text.lstrip().startswith(("[", "{")):
        try:
            value = json.loads(text)
        except (ValueError, RecursionError) as error:
            if name.endswith(".json"):
                line = getattr(error, "lineno", 1)
                raise ValueError(Message("not valid JSON at line %(line)s", line=line)) from None
        else:
            return ((1, entry) for entry in _in_json(value))
    lines = [(n, line.strip(" \r")) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
    comment = _DOMAINS_COMMENT if of_domains else _COMMENT
    entries = [(n, line) for n, line in lines if not comment.match(line.strip())]
    if name.endswith((".csv", ".tsv")):
        headers = [(n, line) for n, line in lines if line.startswith(("#,", "#;", "#\t"))]
        rows = sorted(headers + entries)
        # A lone line is a row of entries, unless it is the header of an emptied table.
        if len(rows) != 1 or any(map(_HEADER.fullmatch, _SEPARATOR.split(rows[0][1])[:2])):
            return _in_table(rows)
    elif len(entries) > 1 and all(_GRADED.match(line) for _, line in entries):
        return _in_table(entries)
    parted = partial(_in_line, alone=len(entries) == 1, of_domains=of_domains)
    return ((number, each) for number, line in entries for each in parted(line))


def _in_json(value: object) -> Iterator[str]:
    """Of an object, the keys that a header would name, or else its lists."""
    if isinstance(value, dict):
        named = [each for key, each in value.items() if _HEADER.fullmatch(key)]
        held = named or [each for each in value.values() if isinstance(each, list | dict)]
        if not held:
            raise ValueError(_NO_COLUMN)
        value = held
    if isinstance(value, list):
        yield from chain.from_iterable(map(_in_json, value))
    elif value is not None:
        yield str(value)


def _in_table(lines: list[tuple[int, str]]) -> _Numbered:
    """The column that a header names, or else the first."""
    delimiter = max(",;\t", key="".join(line for _, line in lines[:10]).count)
    rows = [
        (number, cells)
        for number, line in lines
        if any(cells := [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter))])
    ]
    widths = [sum(map(bool, cells)) for _, cells in rows]
    named = (
        (place + 1, column)
        for place, (_, cells) in enumerate(rows[:_NARROW_TITLE_ROWS])
        # Further down, `word` may be an entry, unless its row is the first so wide.
        if place < _TITLE_ROWS or widths[place] > max(widths[:place])
        for column, cell in enumerate(cells)
        if _HEADER.fullmatch(cell)
    )
    first, column = next(named, (0, 0))
    numbered = sum(len(cells[0]) < 6 and cells[0].isdigit() and any(cells[1:]) for _, cells in rows)
    if not first and 2 * numbered >= len(rows) > 0:  # the first column only counts the rows
        raise ValueError(_NO_COLUMN)
    return ((n, cells[column]) for n, cells in rows[first:] if cells[column:] and cells[0] != "#")


def _in_line(line: str, *, alone: bool, of_domains: bool) -> list[str]:
    """One comma in a line among others belongs to its phrase, as do those of a pattern."""
    if of_domains and (hosts := _HOSTS_LINE.match(line)):
        return [name for name in hosts[1].split() if not _LOCAL.fullmatch(name)]
    line = line.rstrip(",，;；、\t ")
    parts = _SEPARATOR.split(line)
    is_row = alone or len(parts) > 2 or "、" in line or "\t" in line
    return parts if is_row and not _BRACKETED.search(line) else [line]


def _unquoted(entry: str) -> str:
    quoted = len(entry) > 1 and entry[0] + entry[-1] in ('""', "''", "“”")
    return entry[1:-1].strip() if quoted else entry
