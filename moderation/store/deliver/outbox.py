"""The outbox: one row for each task, post and connection."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from moderation.domain.callers import Communities
from moderation.domain.deliveries import Delivery, DeliveryStatus, Task
from moderation.domain.posts import StoredRevision
from moderation.store.clauses import CLOCK_SLACK, insert, is_free, within
from moderation.store.review.history import REVISION_COLUMNS, to_revision
from moderation.store.schema import deliveries, revisions

_ROWS = sa.select(*REVISION_COLUMNS, deliveries.c.id.label("delivery"), *deliveries.c[2:]).join(
    deliveries
)
_REMOVED = (deliveries.c.task == Task.REMOVE) & (deliveries.c.status == DeliveryStatus.DONE)
_NOT_RESTORED = (deliveries.c.task == Task.RESTORE) & (deliveries.c.status != DeliveryStatus.DONE)
_ENDED_IDLE = deliveries.c.status.in_([DeliveryStatus.DROPPED, DeliveryStatus.WATCHED])
# An attempt that is under way, or whose answer was lost, may have reached the platform.
_TRIED = (deliveries.c.attempts > sa.case((_ENDED_IDLE, 1), else_=0)) | deliveries.c.error.is_not(
    None
)
_PERHAPS_REMOVED = sa.or_(
    (deliveries.c.task == Task.REMOVE) & (deliveries.c.status != DeliveryStatus.UNDONE) & _TRIED,
    # Ordering a removal anew wipes its attempts, so the restore that was ordered with it tells.
    _NOT_RESTORED,
)


def enqueue(
    db: sa.Connection, wanted: Iterable[tuple[str, Task, StoredRevision]], due_at: datetime
) -> None:
    """A task that was ordered before runs again, except for a removal that has been done.

    It keeps its error, which tells that nobody knows what its last attempt did.
    """
    fresh: dict[str, object] = {"status": DeliveryStatus.PENDING, "attempts": 0}
    fresh |= {"due_at": due_at, "ordered_at": datetime.now(UTC)}
    rows = [
        {"revision_id": revision_id, "connection": name, "task": task, "round": 1, **fresh}
        for revision_id, name, task in sorted(
            {(post.id, name, task) for name, task, post in wanted}
        )
    ]
    if rows:
        add = insert(db, deliveries).on_conflict_do_update(
            index_elements=["revision_id", "connection", "task"],
            set_={**fresh, "round": deliveries.c.round + 1},
            where=~_REMOVED,
        )
        db.execute(add, rows)


def perhaps_removed(db: sa.Connection, post_ids: Sequence[str]) -> set[str]:
    query = sa.select(revisions.c.post_id).join(deliveries)
    return set(db.scalars(query.where(revisions.c.post_id.in_(post_ids), _PERHAPS_REMOVED)))


def undo_removals(db: sa.Connection, post_id: str) -> None:
    """So that the post can be removed again, and is not restored twice."""
    its = deliveries.c.revision_id.in_(sa.select(revisions.c.id).filter_by(post_id=post_id))
    ended = deliveries.update().where(its, _PERHAPS_REMOVED)
    ended = ended.where(deliveries.c.status != DeliveryStatus.PENDING)
    for task, status in ((Task.REMOVE, DeliveryStatus.UNDONE), (Task.RESTORE, DeliveryStatus.DONE)):
        db.execute(ended.where(deliveries.c.task == task).values(status=status, error=None))


def repeat_removal(db: sa.Connection, post_id: str, number: int, now: datetime) -> None:
    """Of this text, if it has been done."""
    its = sa.select(revisions.c.id).filter_by(post_id=post_id, number=number)
    _repeat(db, _REMOVED & deliveries.c.revision_id.in_(its), now)


def reconsider_removals(db: sa.Connection, post_id: str, now: datetime) -> None:
    """After a restore that may have arrived, and has failed or been ordered anew meanwhile."""
    unsettled = sa.select(revisions.c.id).join(deliveries).where(revisions.c.post_id == post_id)
    unsettled = unsettled.where(_NOT_RESTORED).correlate(None)
    ended = deliveries.c.status.in_([DeliveryStatus.DONE, DeliveryStatus.UNDONE])
    its = (deliveries.c.task == Task.REMOVE) & deliveries.c.revision_id.in_(unsettled)
    _repeat(db, its & ended, now)


def _repeat(db: sa.Connection, removals: sa.ColumnElement[bool], now: datetime) -> None:
    """They count as tried, since the post may still be gone when it is approved."""
    again = deliveries.update().where(removals).values(round=deliveries.c.round + 1)
    db.execute(again.values(status=DeliveryStatus.PENDING, attempts=1, due_at=now))


def mutes_in_force(db: sa.Connection, of: StoredRevision, now: datetime) -> list[Delivery]:
    """On the post's author, in its community."""
    theirs = _ROWS.where(revisions.c.author == of.author, revisions.c.community == of.community)
    return _found(db, theirs.where(_may_be_in_force(now)))


def next_due(
    db: sa.Connection,
    name: str,
    tasks: Sequence[Task],
    now: datetime,
    until: datetime,
    *,
    lock: bool = False,
) -> Delivery | None:
    query = (
        _ROWS.where(deliveries.c.status == DeliveryStatus.PENDING, deliveries.c.connection == name)
        .where(deliveries.c.due_at <= now, deliveries.c.task.in_(tasks))
        .where(is_free(deliveries.c.leased_until, now, until + CLOCK_SLACK))
        .order_by(deliveries.c.due_at)
        .limit(1)
    )
    locked = query.with_for_update(skip_locked=True, of=deliveries)
    return next(iter(_found(db, locked if lock else query)), None)


def lease(db: sa.Connection, delivery: Delivery, until: datetime) -> None:
    db.execute(_own(delivery).values(leased_until=until, attempts=delivery.attempts + 1))


def note_unanswered_mute(db: sa.Connection, delivery: Delivery, until: datetime) -> None:
    db.execute(_own(delivery).values(perhaps_muted_until=until))


def note_mute(db: sa.Connection, delivery: Delivery, until: datetime | None, now: datetime) -> None:
    """An author has one mute, so it also answers for their other deliveries that can run again.

    Or one of those would take it for undelivered, and bring it back after an admin has lifted it.
    """
    post = delivery.post
    theirs = sa.exists().where(
        revisions.c.id == deliveries.c.revision_id,
        revisions.c.author == post.author,
        revisions.c.community == post.community,
    )
    unsettled = deliveries.c.status.in_([DeliveryStatus.PENDING, DeliveryStatus.FAILED])
    mutes = deliveries.update().filter_by(connection=delivery.connection, task=Task.MUTE)
    mutes = mutes.where(unsettled | _may_be_in_force(now), theirs)
    db.execute(mutes.values(muted_until=until, perhaps_muted_until=None))


def settle(db: sa.Connection, delivery: Delivery) -> None:
    """One that was ordered anew in the meantime stays pending. Putting one off is no attempt."""
    is_put_off = delivery.status is DeliveryStatus.PENDING and delivery.error is None
    attempts = {"attempts": delivery.attempts} if is_put_off else {}
    # The mute that a refused attempt noted was not set.
    is_refused = delivery.status is DeliveryStatus.FAILED
    mute = {"perhaps_muted_until": delivery.perhaps_muted_until} if is_refused else {}
    db.execute(_own(delivery).values(leased_until=None, error=delivery.error, **mute))
    db.execute(
        _own(delivery)
        .where(deliveries.c.round == delivery.round)
        .values(status=delivery.status, due_at=delivery.due_at, **attempts)
    )


def with_status(
    db: sa.Connection, communities: Communities, status: DeliveryStatus, limit: int
) -> list[Delivery]:
    query = _ROWS.where(*_listed(communities, status))
    return _found(db, query.order_by(deliveries.c.due_at.desc()).limit(limit))


def count(db: sa.Connection, communities: Communities, status: DeliveryStatus) -> int:
    query = sa.select(sa.func.count()).select_from(revisions.join(deliveries))
    return db.scalar(query.where(*_listed(communities, status))) or 0


def _listed(communities: Communities, status: DeliveryStatus) -> list[sa.ColumnElement[bool]]:
    """Of the pending ones, only those that have failed and will be tried again."""
    troubled = [deliveries.c.error.is_not(None)] if status is DeliveryStatus.PENDING else []
    return [deliveries.c.status == status, within(revisions, communities), *troubled]


def retry_failed(db: sa.Connection, communities: Communities, now: datetime) -> None:
    visible = sa.exists().where(
        revisions.c.id == deliveries.c.revision_id, within(revisions, communities)
    )
    failed = deliveries.update().where(deliveries.c.status == DeliveryStatus.FAILED, visible)
    db.execute(failed.values(status=DeliveryStatus.PENDING, attempts=0, due_at=now))


def _may_be_in_force(now: datetime) -> sa.ColumnElement[bool]:
    return (deliveries.c.muted_until > now) | (deliveries.c.perhaps_muted_until > now)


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
            perhaps_muted_until=row.perhaps_muted_until,
            ordered_at=row.ordered_at,
            due_at=row.due_at,
            error=row.error,
        )
        for row in db.execute(query)
    ]
