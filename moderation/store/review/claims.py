"""Who holds which cases, and who has skipped them."""

from collections.abc import Collection
from datetime import datetime

import sqlalchemy as sa

from moderation.domain.callers import Caller
from moderation.store.clauses import insert, lock_by_name
from moderation.store.review.cases import UNCLAIMED
from moderation.store.review.review_queue import is_free, within_rank
from moderation.store.schema import IS_OPEN, cases, skips


def take_turn(db: sa.Connection) -> None:
    """Two moderators who claimed at the same moment would each get a part of one wave."""
    lock_by_name(db, ["claims"])


def claim(
    db: sa.Connection, revision_ids: Collection[int], by: Caller, now: datetime, until: datetime
) -> bool:
    """Those of the cases that are still free. Returns whether there were any."""
    free = (cases.c.revision_id.in_(revision_ids), IS_OPEN, within_rank(by), is_free(by, now))
    taken = {"claimed_by": by.id, "claimed_until": until, "claimed_version": cases.c.version}
    return db.execute(_update(*free).values(taken)).rowcount > 0


def renew(db: sa.Connection, by: Caller, now: datetime, until: datetime) -> None:
    held = (cases.c.claimed_by == by.id, cases.c.claimed_until > now)
    db.execute(_update(*held).values(claimed_until=until, claimed_version=cases.c.version))


def release(db: sa.Connection, by: Caller, but: Collection[int] = ()) -> None:
    held = (cases.c.claimed_by == by.id, cases.c.revision_id.not_in(but))
    db.execute(_update(*held).values(UNCLAIMED))


def release_all(db: sa.Connection, by: Caller) -> None:
    """It waits for the cases that others are changing, since `by` may never come back for them."""
    held = sa.select(cases.c.id).filter_by(claimed_by=by.id).order_by(cases.c.id)
    db.execute(cases.update().where(cases.c.id.in_(held.with_for_update())).values(UNCLAIMED))


def skip(db: sa.Connection, post_ids: Collection[str], by: Caller) -> None:
    theirs = sa.select(cases.c.id, sa.literal(by.id)).where(cases.c.post_id.in_(post_ids), IS_OPEN)
    add = insert(db, skips).from_select(["case_id", "key_id"], theirs.order_by(cases.c.id))
    db.execute(add.on_conflict_do_nothing())


def forget_skips(db: sa.Connection, by: Caller) -> None:
    db.execute(skips.delete().filter_by(key_id=by.id))


def _update(*which: sa.ColumnElement[bool] | sa.TextClause) -> sa.Update:
    """A claim never waits for a case that is being changed, so it can take part in no deadlock."""
    unlocked = sa.select(cases.c.id).where(*which).with_for_update(skip_locked=True)
    return cases.update().where(cases.c.id.in_(unlocked.correlate(None)))
