"""The posts that count against their authors."""

from collections.abc import Sequence
from datetime import datetime

import sqlalchemy as sa

from moderation.domain.policy import Strikes
from moderation.domain.posts import Standing, StoredRevision
from moderation.store.clauses import insert
from moderation.store.schema import strikes


def strike(db: sa.Connection, against: Sequence[StoredRevision], now: datetime) -> None:
    rows = [
        {
            "revision_id": revision.id,
            "post_id": revision.post_id,
            "community": revision.community,
            "author": revision.author,
            "at": now,
        }
        for revision in against
        if revision.author
    ]
    if rows:
        db.execute(insert(db, strikes).on_conflict_do_nothing(), rows)


def lift(db: sa.Connection, revision: StoredRevision) -> None:
    db.execute(strikes.delete().where(strikes.c.revision_id == revision.id))


def standing(
    db: sa.Connection, community: str, author: str, settings: Strikes, now: datetime
) -> Standing:
    """A mute is worked out and not stored, so that lifting a strike lifts the mute with it."""
    count, latest = db.execute(
        sa.select(sa.func.count(strikes.c.post_id.distinct()), sa.func.max(strikes.c.at)).where(
            strikes.c.author == author,
            strikes.c.community == community,
            strikes.c.at > settings.counted_since(now),
        )
    ).one()
    return Standing(strikes=count, muted_until=settings.muted_until(count, latest, now))


def is_strike(db: sa.Connection, revision: StoredRevision) -> bool:
    return bool(db.scalar(sa.select(sa.exists().where(strikes.c.revision_id == revision.id))))
