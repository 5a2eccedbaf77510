"""Sort the operator's rows into those to learn from and those to hold back."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from moderation.domain.errors import InputError
from moderation.files.rows import Row
from moderation.text.copies import fingerprint, sound

LEAST_OF_A_KIND = 10
_ONE_IN = 5


@dataclass(frozen=True, kw_only=True)
class Split:
    """Every row in it has `harmful`."""

    taught: list[Row]
    held_back: list[Row]
    left_out: dict[str, int]  # by reason


def split(rows: Iterable[Row]) -> Split:
    latest: dict[str, Row] = {}
    unlabelled = empty = repeated = 0
    for row in rows:
        if row.harmful is None and not any(row.labels.values()):
            unlabelled += 1
        elif not row.text.strip():
            empty += 1
        else:
            repeated += row.text in latest
            latest[row.text] = row.model_copy(update={"harmful": row.harmful is not False})

    # Copies stay on one side, or the report would test the model on what it was taught.
    copies: defaultdict[int, list[Row]] = defaultdict(list)
    for row in latest.values():
        copies[fingerprint(sound(row.text), "")].append(row)
    by_kind: dict[bool | None, list[list[Row]]] = {True: [], False: []}
    for _, group in sorted(copies.items()):
        by_kind[group[0].harmful].append(group)
    harmful, harmless = map(len, by_kind.values())
    if min(harmful, harmless) < LEAST_OF_A_KIND:
        hint = f". {unlabelled:,} rows have no label: --label-column names another column"
        raise InputError(
            f"too few rows to learn from: {harmful:,} different harmful posts and {harmless:,} "
            f"harmless ones. It takes {LEAST_OF_A_KIND} of each, and some hundreds to do well"
            + (hint if unlabelled else "")
        )

    placed = [
        (place % _ONE_IN == 0, row)
        for groups in by_kind.values()
        for place, group in enumerate(groups)
        for row in group
    ]
    left_out = {
        "they have no label": unlabelled,
        "they have no text": empty,
        "a later row has their text": repeated,
    }
    return Split(
        taught=[row for held, row in placed if not held],
        held_back=[row for held, row in placed if held],
        left_out={reason: count for reason, count in left_out.items() if count},
    )
