"""Write files of posts: verdicts beside the columns that they came with, or labelled rows."""

import csv
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, TextIO

from pydantic import TypeAdapter

from moderation.detect.bundle.folder import shipped_categories
from moderation.domain.errors import InputError
from moderation.domain.verdicts import Verdict
from moderation.files.records import JSON_SUFFIXES
from moderation.files.rows import LABEL_PREFIX, Row
from moderation.new_file import new_file
from moderation.text.cells import escape_formula

Results = Iterable[tuple[Mapping[str, Any], Verdict]]


def write_results(path: Path, results: Results) -> None:
    with _opened(path) as (stream, as_csv):
        (_as_csv if as_csv else _as_json)(stream, results)


def write_rows(path: Path, rows: Sequence[Row]) -> None:
    """As `read_rows` reads them."""
    with _opened(path) as (stream, as_csv):
        if not as_csv:
            stream.writelines(row.as_json() + "\n" for row in rows)
            return
        shipped, writer = shipped_categories(), csv.writer(stream)
        others = sorted({name for row in rows for name in row.labels if name not in shipped})
        writer.writerow(["text", "harmful", *shipped, *(LABEL_PREFIX + name for name in others)])
        for row in rows:
            labels = [row.harmful, *map(row.labels.get, [*shipped, *others])]
            writer.writerow(
                [escape_formula(row.text), *(v if v is None else int(v) for v in labels)]
            )


@contextmanager
def _opened(path: Path) -> Iterator[tuple[TextIO, bool]]:
    """Yields it with whether it is CSV."""
    suffix = path.suffix.lower()
    if suffix not in (".csv", *JSON_SUFFIXES):
        raise InputError("--out takes a file whose name ends in .csv or .jsonl")
    # Without the byte order mark Excel garbles Chinese.
    encoding = "utf-8-sig" if suffix == ".csv" else "utf-8"
    with (
        new_file(path) as draft,
        draft.open("w", encoding=encoding, errors="backslashreplace", newline="") as stream,
    ):
        yield stream, suffix == ".csv"


def _as_json(stream: TextIO, results: Results) -> None:
    as_values = TypeAdapter(Verdict).dump_python
    for record, verdict in results:
        line = _beside(record, {"verdict": as_values(verdict)})
        stream.write(json.dumps(line, ensure_ascii=False) + "\n")


def _as_csv(stream: TextIO, results: Results) -> None:
    """The rows wait for the header, since in JSON the last of them may bring a new column."""
    header: dict[str, str] = {}
    with TemporaryFile("w+", encoding="ascii", dir=Path(stream.name).parent) as waiting:
        for record, verdict in results:
            own = {"action": verdict.action, "score": verdict.score, **verdict.scores}
            own |= {"adversarial": verdict.adversarial, "restored": verdict.restored}
            row = _beside(record, {f"verdict.{name}": value for name, value in own.items()})
            header |= {name: escape_formula(name) for name in row if name not in header}
            waiting.write(json.dumps({name: _cell(value) for name, value in row.items()}) + "\n")
        waiting.seek(0)
        csv.DictWriter(stream, header).writerows(chain([header], map(json.loads, waiting)))


def _beside(record: Mapping[str, Any], added: dict[str, Any]) -> dict[str, Any]:
    if taken := record.keys() & added.keys():
        raise InputError(f"the input has a column {min(taken)!r} already: rename it")
    return {**record, **added}


def _cell(value: Any) -> str:
    return (
        escape_formula(value)
        if isinstance(value, str | None)
        else json.dumps(value, ensure_ascii=False)
    )
