"""The outbox: one row for each task, post and connection."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from moderation.domain.callers import Communities
from moderation.domain.deliveries import Delivery, DeliveryStatus, Task
from moderation.domain.posts import StoredRevision
from moderation.store.clauses import insert, within
from moderation.store.review.history import REVISION_COLUMNS, to_revision
from moderation.store.schema import deliveries, revisions

_ROWS = sa.select(*REVISION_COLUMNS, deliveries.c.id.label("delivery"), *deliveries.c[2:]).join(
    deliveries
)


def enqueue(
    db: sa.Connection, wanted: Iterable[tuple[str, Task, StoredRevision]], due_at: datetime
) -> None:
    """A task that was ordered before runs again, except for a removal that has been done."""
    fresh = {"status": DeliveryStatus.PENDING, "attempts": 0, "due_at": due_at}
    rows = [
        {"revision_id": revision_id, "connection": name, "task": task, "round": 1, **fresh}
        for revision_id, name, task in sorted(
            {(post.id, name, task) for name, task, post in wanted}
        )
    ]
    if rows:
        removed = (deliveries.c.task == Task.REMOVE) & (deliveries.c.status == DeliveryStatus.DONE)
        add = insert(db, deliveries).on_conflict_do_update(
            index_elements=["revision_id", "connection", "task"],
            set_={**fresh, "round": deliveries.c.round + 1},
            where=~removed,
        )
        db.execute(add, rows)


def mutes_in_force(db: sa.Connection, of: StoredRevision, now: datetime) -> list[Delivery]:
    """On the post's author, in its community."""
    theirs = _ROWS.where(revisions.c.author == of.author, revisions.c.community == of.community)
    return _found(db, theirs.where(deliveries.c.muted_until > now))


def next_due(
    db: sa.Connection,
    name: str,
    tasks: Sequence[Task],
    now: datetime,
    *,
    lock: bool = False,
) -> Delivery | None:
    query = (
        _ROWS.where(deliveries.c.status == DeliveryStatus.PENDING, deliveries.c.connection == name)
        .where(deliveries.c.due_at <= now, deliveries.c.task.in_(tasks))
        .where(sa.func.coalesce(deliveries.c.leased_until, now) <= now)
        .order_by(deliveries.c.due_at)
        .limit(1)
    )
    locked = query.with_for_update(skip_locked=True, of=deliveries)
    return next(iter(_found(db, locked if lock else query)), None)


def lease(db: sa.Connection, delivery: Delivery, until: datetime) -> None:
    db.execute(_own(delivery).values(leased_until=until, attempts=delivery.attempts + 1))


def settle(db: sa.Connection, delivery: Delivery) -> None:
    """One that was ordered anew in the meantime stays pending."""
    db.execute(_own(delivery).values(leased_until=None, muted_until=delivery.muted_until))
    db.execute(
        _own(delivery)
        .where(deliveries.c.round == delivery.round)
        .values(status=delivery.status, due_at=delivery.due_at, error=delivery.error)
    )


def with_status(
    db: sa.Connection, communities: Communities, status: DeliveryStatus, limit: int
) -> list[Delivery]:
    query = _ROWS.where(deliveries.c.status == status, within(revisions, communities))
    return _found(db, query.order_by(deliveries.c.due_at.desc()).limit(limit))


def retry_failed(db: sa.Connection, communities: Communities, now: datetime) -> None:
    visible = sa.exists().where(
        revisions.c.id == deliveries.c.revision_id, within(revisions, communities)
    )
    failed = deliveries.update().where(deliveries.c.status == DeliveryStatus.FAILED, visible)
    db.execute(failed.values(status=DeliveryStatus.PENDING, attempts=0, due_at=now))


def _own(delivery: Delivery) -> sa.Update:
    return deliveries.update().where(deliveries.c.id == delivery.id)


def _found(db: sa.Connection, query: sa.Select[*tuple[Any, ...]]) -> list[Delivery]:
    return [
        Delivery(
            id=row.delivery,
            connection=row.connection,
            task=Task(row.task),
            post=to_revision(row),
            status=DeliveryStatus(row.status),
            round=row.round,
            attempts=row.attempts,
            interrupted=row.leased_until is not None,
            muted_until=row.muted_until,
            due_at=row.due_at,
            error=row.error,
        )
        for row in db.execute(query)
    ]
