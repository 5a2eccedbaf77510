"""Counts for the dashboard, and the stored scores for a backtest."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime
from typing import Any

import sqlalchemy as sa

from moderation.domain.callers import Communities
from moderation.domain.posts import Stored
from moderation.domain.verdicts import Category, Verdict
from moderation.store.clauses import add_counts, within
from moderation.store.history import WITH_OUTCOMES
from moderation.store.queue import IS_OPEN
from moderation.store.schema import cases, decisions, revisions, tallies, verdicts

_ROWS_AT_ONCE = 20_000


def tally(connection: sa.Connection, found: Mapping[Stored, Verdict], now: datetime) -> None:
    counts = Counter(
        (now.date(), post.community, v.action, v.category if v.flagged else "", v.evasive)
        for post, v in found.items()
    )
    add_counts(connection, tallies, counts)


def volumes(
    connection: sa.Connection, communities: Communities, since: date
) -> Sequence[Sequence[Any]]:
    """Posts by day, action, category and whether they were evasive."""
    keys = tallies.c["day", "action", "category", "evasive"]
    query = sa.select(*keys, sa.func.sum(tallies.c.posts).cast(sa.BigInteger)).group_by(*keys)
    return connection.execute(
        query.where(tallies.c.day >= since, within(tallies, communities))
    ).all()


def queue_ages(
    connection: sa.Connection, communities: Communities, moments: Sequence[datetime], now: datetime
) -> tuple[list[int], int]:
    """How many open cases were opened before each moment, and how many are overdue."""
    tests = [cases.c.deadline < now, *(cases.c.opened_at <= moment for moment in moments)]
    query = sa.select(*(sa.func.count().filter(test) for test in tests))
    overdue, *older = connection.execute(query.where(IS_OPEN, within(cases, communities))).one()
    return older, overdue


def outcomes(
    connection: sa.Connection, communities: Communities, since: datetime
) -> Sequence[tuple[str, str, str, int]]:
    """The decisions in force, by the verdict's action, the case's kind and their outcome."""
    keys = (verdicts.c.action, cases.c.kind, decisions.c.outcome)
    decided = decisions.join(cases, cases.c.id == decisions.c.case_id)
    return connection.execute(
        sa.select(*keys, sa.func.count())
        .select_from(decided.join(verdicts, verdicts.c.revision_id == cases.c.revision_id))
        .where(decisions.c.decided_at >= since, cases.c.decision_id == decisions.c.id)
        .where(within(cases, communities))
        .group_by(*keys)
    ).all()


def judged(
    connection: sa.Connection, communities: Communities, since: datetime
) -> Iterator[dict[str, Sequence[Any]]]:
    """Every verdict with its post and outcome, as columns of some thousands of rows."""
    query = (
        sa.select(
            *revisions.c["id", "community", "channel", "author", "text"],
            *verdicts.c["action", "adversarial", "precedent", "restored", "score", *Category],
            verdicts.c.denied_phrases.cast(sa.Text).label("denied_phrases"),
            decisions.c.outcome,
        )
        .select_from(WITH_OUTCOMES)
        .where(revisions.c.received_at >= since, within(revisions, communities))
        .where(revisions.c.status == "judged")
    )
    result = connection.execute(query, execution_options={"yield_per": _ROWS_AT_ONCE})
    for rows in result.partitions(_ROWS_AT_ONCE):
        yield dict(zip(result.keys(), zip(*rows, strict=True), strict=True))


def first_received(
    connection: sa.Connection, communities: Communities, since: datetime
) -> datetime | None:
    query = sa.select(revisions.c.received_at).order_by(revisions.c.id).limit(1)
    first: datetime | None = connection.scalar(
        query.where(revisions.c.received_at >= since, within(revisions, communities))
    )
    return first
