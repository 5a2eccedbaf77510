"""The decisions in force, with the texts that they were made on."""

from collections.abc import Iterator
from typing import NamedTuple

import sqlalchemy as sa

from moderation.domain.callers import Communities
from moderation.domain.posts import PostStatus
from moderation.store.clauses import within
from moderation.store.review.history import IN_FORCE
from moderation.store.schema import decisions, revisions, verdicts

_ROWS_AT_ONCE = 1_000


class DecidedText(NamedTuple):
    text: str
    outcome: str
    corrected_to: str | None
    scores: dict[str, float] | None  # the verdict's


def decided_texts(db: sa.Connection, communities: Communities) -> Iterator[DecidedText]:
    """Oldest first. A decision that was undone or replaced is not among them."""
    query = (
        sa.select(revisions.c.text, *decisions.c["outcome", "category"], verdicts.c.scores)
        .select_from(decisions.join(revisions, IN_FORCE).outerjoin(verdicts))
        .where(within(decisions, communities), revisions.c.status != PostStatus.ERASED)
        .order_by(decisions.c.id)
    )
    rows = db.execute(query, execution_options={"yield_per": _ROWS_AT_ONCE})
    return map(DecidedText._make, rows)
