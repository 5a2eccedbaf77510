"""A verdict to its table row, and back."""

from collections.abc import Mapping
from typing import Any

from pydantic import TypeAdapter

from moderation.domain.verdicts import Category, Verdict

_VERDICT = TypeAdapter(Verdict)


def to_row(verdict: Verdict) -> dict[str, Any]:
    row: dict[str, Any] = _VERDICT.dump_python(verdict, mode="json", exclude={"scores"})
    return row | verdict.scores


def from_row(row: Mapping[Any, Any]) -> Verdict | None:
    """None where an outer join found no verdict."""
    if row["action"] is None:
        return None
    scores = {category.value: row[category.value] for category in Category}
    return _VERDICT.validate_python({**row, "scores": scores})
