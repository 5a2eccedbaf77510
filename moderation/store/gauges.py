"""Figures for monitoring. None reads more rows as the stored posts grow."""

from datetime import datetime

import sqlalchemy as sa

from moderation.domain.callers import Communities
from moderation.domain.deliveries import DeliveryStatus
from moderation.store.clauses import within
from moderation.store.schema import IS_PENDING, deliveries, revisions, tallies, verdicts

_LATEST_VERDICTS = 5_000


def probe(connection: sa.Connection) -> None:
    connection.scalar(sa.select(sa.func.max(revisions.c.id)))


def waiting(connection: sa.Connection, communities: Communities) -> tuple[int, datetime | None]:
    """How many posts wait, and when the oldest came."""
    query = sa.select(sa.func.count(), sa.func.min(revisions.c.id))
    count, first = connection.execute(query.where(IS_PENDING, within(revisions, communities))).one()
    since = sa.select(revisions.c.received_at).where(revisions.c.id == first)
    return count, connection.scalar(since) if count else None


def actions(connection: sa.Connection, communities: Communities) -> dict[str, int]:
    query = sa.select(tallies.c.action, sa.func.sum(tallies.c.posts).cast(sa.BigInteger))
    query = query.where(within(tallies, communities)).group_by(tallies.c.action)
    return dict(connection.execute(query).all())


def failed_deliveries(connection: sa.Connection, communities: Communities) -> int:
    query = sa.select(sa.func.count()).select_from(deliveries.join(revisions))
    query = query.where(
        deliveries.c.status == DeliveryStatus.FAILED, within(revisions, communities)
    )
    return connection.execute(query).scalar_one()


def latest_waits(
    connection: sa.Connection, communities: Communities, since: datetime
) -> list[float]:
    """The seconds from acceptance to verdict."""
    newest = sa.select(*verdicts.c["revision_id", "judged_at"])
    latest = newest.order_by(verdicts.c.revision_id.desc()).limit(_LATEST_VERDICTS).subquery()
    query = (
        sa.select(revisions.c.received_at, latest.c.judged_at)
        .join_from(latest, revisions, revisions.c.id == latest.c.revision_id)
        .where(latest.c.judged_at >= since, within(revisions, communities))
    )
    return [(judged - received).total_seconds() for received, judged in connection.execute(query)]
