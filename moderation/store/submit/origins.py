"""Which connection a post came through, and how its adapter finds it again."""

import json
from collections.abc import Sequence

import sqlalchemy as sa

from moderation.domain.platforms import Reference
from moderation.domain.posts import StoredRevision, Submission
from moderation.store.bulk import among, insert_missing
from moderation.store.clauses import lock_by_name
from moderation.store.schema import origins, revisions

_LATEST_STAMPS = (
    sa.select(origins.c.post_id, sa.func.max(origins.c.stamp))
    .where(among(origins.c.post_id, "posts"))
    .group_by(origins.c.post_id)
)


def without_outdated(
    db: sa.Connection, posts: Sequence[tuple[str, Submission]]
) -> list[tuple[str, Submission]]:
    """Note each post's origin, by its id, and leave out any that a later edit has overtaken."""
    came = {place: (at, post.origin) for place, (at, post) in enumerate(posts) if post.origin}
    lock_by_name(db, (post_id for post_id, _ in came.values()))
    stamped = {post_id for post_id, origin in came.values() if origin.stamp is not None}
    latest = dict(db.execute(_LATEST_STAMPS, {"posts": stamped}).all()) if stamped else {}
    rows = [
        {"post_id": post_id, "reference": json.dumps(origin.reference, sort_keys=True)}
        | {"connection": origin.connection, "stamp": origin.stamp or 0}
        for post_id, origin in came.values()
    ]
    new, outdated = insert_missing(db, origins, rows), set()
    for (place, (post_id, origin)), row in zip(came.items(), rows, strict=True):
        is_new = (key := (post_id, row["reference"])) in new
        new.discard(key)
        if origin.stamp is None:
            is_latest = is_new
        else:
            latest[post_id] = max(origin.stamp, latest.get(post_id, origin.stamp))
            is_latest = origin.stamp == latest[post_id]
            if not is_new:
                older = origins.update().filter_by(post_id=post_id, reference=row["reference"])
                db.execute(older.where(origins.c.stamp < origin.stamp).values(stamp=origin.stamp))
        if not is_latest:
            outdated.add(place)
    return [each for place, each in enumerate(posts) if place not in outdated]


def connections_of(db: sa.Connection, post_ids: Sequence[str]) -> dict[str, str]:
    query = sa.select(*origins.c["post_id", "connection"]).where(origins.c.post_id.in_(post_ids))
    return {row.post_id: row.connection for row in db.execute(query)}


def bearer_of(db: sa.Connection, name: StoredRevision) -> str | None:
    """A display name has no origin, so its author is reached by the post that brought it."""
    query = sa.select(revisions.c.post_id).join(origins, origins.c.post_id == revisions.c.post_id)
    query = query.where(revisions.c.author == name.author, revisions.c.community == name.community)
    query = query.where(revisions.c.id < name.id).order_by(revisions.c.id.desc())
    bearer: str | None = db.scalar(query.limit(1))
    return bearer


def references_of(db: sa.Connection, post_id: str) -> list[Reference]:
    query = sa.select(origins.c.reference).where(origins.c.post_id == post_id)
    return list(map(json.loads, db.scalars(query.order_by(origins.c.stamp))))
