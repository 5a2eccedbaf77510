"""Which connection a post came through, and how its adapter finds it again."""

import json
from collections.abc import Sequence

import sqlalchemy as sa

from moderation.domain.platforms import Message, Reference
from moderation.store.clauses import insert
from moderation.store.schema import origins


def note_origin(db: sa.Connection, name: str, post_id: str, message: Message) -> bool:
    """Whether the message is its post's latest state. It holds off others until the commit."""
    if db.dialect.name == "postgresql":
        db.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(post_id))))
    latest = db.scalar(sa.select(sa.func.max(origins.c.stamp)).where(origins.c.post_id == post_id))
    is_latest = latest is None or message.stamp >= latest
    reference = json.dumps(message.reference, sort_keys=True)
    add = insert(db, origins).values(
        post_id=post_id, reference=reference, connection=name, stamp=message.stamp
    )
    db.execute(
        add.on_conflict_do_update(
            index_elements=origins.primary_key,
            set_={"stamp": message.stamp},
            where=origins.c.stamp < message.stamp,
        )
    )
    return is_latest


def connections_of(db: sa.Connection, post_ids: Sequence[str]) -> dict[str, str]:
    query = sa.select(*origins.c["post_id", "connection"]).where(origins.c.post_id.in_(post_ids))
    return {row.post_id: row.connection for row in db.execute(query)}


def references_of(db: sa.Connection, post_id: str) -> list[Reference]:
    query = sa.select(origins.c.reference).where(origins.c.post_id == post_id)
    return list(map(json.loads, db.scalars(query.order_by(origins.c.stamp))))
