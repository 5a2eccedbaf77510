"""Counts for the dashboard and for monitoring."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime
from typing import Any

import sqlalchemy as sa

from moderation.domain.callers import Communities
from moderation.domain.deliveries import DeliveryStatus
from moderation.domain.posts import StoredRevision
from moderation.domain.verdicts import Category, Verdict
from moderation.store.clauses import add_counts, within
from moderation.store.review.history import WITH_OUTCOMES
from moderation.store.review.review_queue import IS_OPEN
from moderation.store.schema import (
    IS_PENDING,
    cases,
    decisions,
    deliveries,
    revisions,
    tallies,
    verdicts,
)

_ROWS_AT_ONCE = 20_000
_LATEST_VERDICTS = 5_000


def tally(db: sa.Connection, found: Mapping[StoredRevision, Verdict], now: datetime) -> None:
    counts = Counter(
        (now.date(), post.community, v.action, v.category if v.flagged else "", v.evasive)
        for post, v in found.items()
    )
    add_counts(db, tallies, counts)


def volumes(db: sa.Connection, communities: Communities, since: date) -> Sequence[Sequence[Any]]:
    """Posts by day, action, category and whether they were evasive."""
    keys = tallies.c["day", "action", "category", "evasive"]
    query = sa.select(*keys, sa.func.sum(tallies.c.posts).cast(sa.BigInteger)).group_by(*keys)
    return db.execute(query.where(tallies.c.day >= since, within(tallies, communities))).all()


def queue_ages(
    db: sa.Connection, communities: Communities, moments: Sequence[datetime], now: datetime
) -> tuple[list[int], int]:
    """How many open cases were opened before each moment, and how many are overdue."""
    tests = [cases.c.deadline < now, *(cases.c.opened_at <= moment for moment in moments)]
    query = sa.select(*(sa.func.count().filter(test) for test in tests))
    overdue, *older = db.execute(query.where(IS_OPEN, within(cases, communities))).one()
    return older, overdue


def outcomes(
    db: sa.Connection, communities: Communities, since: datetime
) -> Sequence[tuple[str, str, str, int]]:
    """The decisions in force, by the verdict's action, the case's kind and their outcome."""
    keys = (verdicts.c.action, cases.c.kind, decisions.c.outcome)
    decided = decisions.join(cases, cases.c.id == decisions.c.case_id)
    return db.execute(
        sa.select(*keys, sa.func.count())
        .select_from(decided.join(verdicts, verdicts.c.revision_id == cases.c.revision_id))
        .where(decisions.c.decided_at >= since, cases.c.decision_id == decisions.c.id)
        .where(within(cases, communities))
        .group_by(*keys)
    ).all()


def judged(
    db: sa.Connection, communities: Communities, since: datetime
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
    result = db.execute(query, execution_options={"yield_per": _ROWS_AT_ONCE})
    for rows in result.partitions(_ROWS_AT_ONCE):
        yield dict(zip(result.keys(), zip(*rows, strict=True), strict=True))


def first_received(db: sa.Connection, communities: Communities, since: datetime) -> datetime | None:
    query = sa.select(revisions.c.received_at).order_by(revisions.c.id).limit(1)
    first: datetime | None = db.scalar(
        query.where(revisions.c.received_at >= since, within(revisions, communities))
    )
    return first


def probe(db: sa.Connection) -> None:
    db.scalar(sa.select(sa.func.max(revisions.c.id)))


def waiting(db: sa.Connection, communities: Communities) -> tuple[int, datetime | None]:
    """How many posts wait, and when the oldest came."""
    query = sa.select(sa.func.count(), sa.func.min(revisions.c.id))
    count, first = db.execute(query.where(IS_PENDING, within(revisions, communities))).one()
    since = sa.select(revisions.c.received_at).where(revisions.c.id == first)
    return count, db.scalar(since) if count else None


def actions(db: sa.Connection, communities: Communities) -> dict[str, int]:
    query = sa.select(tallies.c.action, sa.func.sum(tallies.c.posts).cast(sa.BigInteger))
    query = query.where(within(tallies, communities)).group_by(tallies.c.action)
    return dict(db.execute(query).all())


def failed_deliveries(db: sa.Connection, communities: Communities) -> int:
    query = sa.select(sa.func.count()).select_from(deliveries.join(revisions))
    query = query.where(
        deliveries.c.status == DeliveryStatus.FAILED, within(revisions, communities)
    )
    return db.execute(query).scalar_one()


def latest_waits(db: sa.Connection, communities: Communities, since: datetime) -> list[float]:
    """The seconds from acceptance to verdict."""
    newest = sa.select(*verdicts.c["revision_id", "judged_at"])
    latest = newest.order_by(verdicts.c.revision_id.desc()).limit(_LATEST_VERDICTS).subquery()
    query = (
        sa.select(revisions.c.received_at, latest.c.judged_at)
        .join_from(latest, revisions, revisions.c.id == latest.c.revision_id)
        .where(latest.c.judged_at >= since, within(revisions, communities))
    )
    return [(judged - received).total_seconds() for received, judged in db.execute(query)]
