"""The judged posts of a period: a glance at every one, and more about those that are asked for."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from moderation.domain.callers import Communities
from moderation.domain.findings import Earlier, Findings, Recalled
from moderation.domain.posts import PostStatus, StoredRevision
from moderation.store.clauses import within
from moderation.store.judge.verdict_rows import FINDINGS, to_conduct, to_findings
from moderation.store.review.history import REVISION_COLUMNS, WITH_OUTCOMES, to_revision
from moderation.store.schema import HAS_TEXT, decisions, revisions, verdicts

_ROWS_AT_ONCE = 5_000


class PastPost(NamedTuple):
    community: str
    channel: str
    findings: Findings
    recalled: Recalled
    judged_at: datetime


def glance(
    db: sa.Connection, communities: Communities, since: datetime, *, with_texts: bool
) -> Iterator[Sequence[Any]]:
    """Plain columns, in the order below: parsing each row's JSON would take too long."""
    beyond_scores = sa.or_(
        *(column.is_not(None) for column in verdicts.c["earlier", "signs", "conduct"]),
        verdicts.c.denied_phrases.cast(sa.Text) != "[]",
        revisions.c.mentions > 1,
    )
    query = sa.select(
        *revisions.c["id", "post_id", "community", "channel", "author", "is_name"],
        *verdicts.c["score", "oddness", "language", "basis", "action", "opened_case"],
        beyond_scores,
        decisions.c.outcome,
        sa.func.length(revisions.c.text),
        revisions.c.text + " " + verdicts.c.restored if with_texts else sa.literal(""),
    ).select_from(WITH_OUTCOMES)
    query = query.where(*_judged(communities, since)).order_by(revisions.c.id)
    result = db.execute(query, execution_options={"yield_per": _ROWS_AT_ONCE})
    for rows in result.partitions(_ROWS_AT_ONCE):
        yield from rows


def first_received(db: sa.Connection, communities: Communities, since: datetime) -> datetime | None:
    query = sa.select(revisions.c.received_at).where(HAS_TEXT).order_by(revisions.c.received_at)
    first: datetime | None = db.scalar(query.where(*_judged(communities, since)).limit(1))
    return first


def past_posts(db: sa.Connection, ids: Sequence[int]) -> Iterator[tuple[int, PastPost]]:
    query = sa.select(*revisions.c["id", "community", "channel", "author"], *FINDINGS)
    query = query.add_columns(*revisions.c["exempt", "is_name", "mentions", "has_attachment"])
    query = query.add_columns(*verdicts.c["earlier", "new_author", "conduct", "judged_at"])
    for row in _by_ids(db, query.join(verdicts), ids):
        recalled = Recalled(
            author=row.author,
            earlier=row.earlier and Earlier(row.earlier),
            exempt=row.exempt,
            is_name=row.is_name,
            mentions=row.mentions,
            has_attachment=row.has_attachment,
            new_author=row.new_author,
            conduct=to_conduct(row.conduct),
        )
        yield (
            row.id,
            PastPost(row.community, row.channel, to_findings(row), recalled, row.judged_at),
        )


def whole(db: sa.Connection, ids: Sequence[int]) -> list[StoredRevision]:
    return list(map(to_revision, _by_ids(db, sa.select(*REVISION_COLUMNS), ids)))


def _judged(communities: Communities, since: datetime) -> list[sa.ColumnElement[bool]]:
    judged = revisions.c.status == PostStatus.JUDGED
    return [judged, revisions.c.received_at >= since, within(revisions, communities)]


def _by_ids(
    db: sa.Connection, query: sa.Select[*tuple[Any, ...]], ids: Sequence[int]
) -> Iterator[Any]:
    ordered = sorted(ids)
    for start in range(0, len(ordered), _ROWS_AT_ONCE):
        yield from db.execute(
            query.where(revisions.c.id.in_(ordered[start : start + _ROWS_AT_ONCE]))
        )
