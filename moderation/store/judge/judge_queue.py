"""The queue of work: lease pending revisions, then settle them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from moderation.domain.posts import PostStatus, StoredRevision
from moderation.store.review.history import REVISION_COLUMNS, to_revision
from moderation.store.schema import IS_PENDING, posts, revisions

# Keeps a batch of long posts well inside its lease.
_BATCH_CHARACTERS = 32_768
_WAITING = (
    sa.select(*REVISION_COLUMNS, revisions.c.attempts)
    .where(IS_PENDING)
    .where(revisions.c.leased_until.is_(None) | (revisions.c.leased_until <= sa.bindparam("now")))
    .order_by(*revisions.c["community", "id"])
    .limit(sa.bindparam("most"))
    .with_for_update(skip_locked=True, key_share=True)
)
_WAITING_AFTER = _WAITING.where(revisions.c.community > sa.bindparam("served"))
_WAITING_UP_TO = _WAITING.where(revisions.c.community <= sa.bindparam("served"))
# The status is a bound parameter, which keeps the planner off the index of the whole backlog.
_UNTRIED = (
    sa.select(*REVISION_COLUMNS, revisions.c.attempts)
    .where(revisions.c.post_id.in_(sa.bindparam("posts", expanding=True)))
    .where(revisions.c.status == PostStatus.PENDING, revisions.c.attempts == 0)
    .order_by(revisions.c.id)
    .limit(sa.bindparam("most"))
    .with_for_update(skip_locked=True, key_share=True)
)


@dataclass(frozen=True, kw_only=True)
class Lease:
    revisions: list[StoredRevision]
    attempt: int  # 1 the first time
    more: bool  # whether other work was left waiting
    served: str | None  # the next lease starts with the community after this one


def lease(
    db: sa.Connection, limit: int, now: datetime, until: datetime, served: str | None = None
) -> Lease | None:
    """Take waiting revisions. Communities take turns, so that a flood holds up only its own.

    One that has been tried before is taken alone. The attempt is counted now, before inference,
    because a worker that dies cannot count it.
    """
    waiting: list[sa.Row[*tuple[Any, ...]]] = []
    for query in [_WAITING] if served is None else [_WAITING_AFTER, _WAITING_UP_TO]:
        if wanted := limit + 1 - len(waiting):
            waiting += db.execute(query, {"now": now, "most": wanted, "served": served})
    return _take(db, waiting, limit, until, served)


def lease_posts(
    db: sa.Connection, post_ids: Sequence[str], limit: int, until: datetime
) -> Lease | None:
    """Take these posts out of turn, unless a worker has tried them."""
    waiting = db.execute(_UNTRIED, {"posts": post_ids, "most": limit + 1}).all()
    return _take(db, waiting, limit, until, None)


def _take(
    db: sa.Connection,
    waiting: Sequence[sa.Row[*tuple[Any, ...]]],
    limit: int,
    until: datetime,
    served: str | None,
) -> Lease | None:
    if not waiting:
        return None
    first, *others = waiting[:limit]
    taken, characters = [to_revision(first)], len(first.text)
    for row in others:
        characters += len(row.text)
        if first.attempts or row.attempts or characters > _BATCH_CHARACTERS:
            break
        taken.append(to_revision(row))
    db.execute(
        revisions.update()
        .where(revisions.c.id.in_([each.id for each in taken]))
        .values(attempts=first.attempts + 1, leased_until=until)
    )
    left = waiting[len(taken) :]
    if not left:
        served = None
    elif not first.attempts:
        # A community that got only the end of this batch has the start of the next.
        whole = [each.community for each in taken if each.community != left[0].community]
        served = whole[-1] if whole else first.community
    return Lease(revisions=taken, attempt=first.attempts + 1, more=bool(left), served=served)


def waiting_by_community(db: sa.Connection) -> dict[str, int]:
    query = sa.select(revisions.c.community, sa.func.count()).where(IS_PENDING)
    return dict(db.execute(query.group_by(revisions.c.community)).all())


def still_waiting(db: sa.Connection, post_ids: Sequence[str]) -> set[str]:
    """Those whose latest text has no verdict yet."""
    query = sa.select(posts.c.id, revisions.c.status).join(revisions)
    query = query.where(posts.c.id.in_(post_ids), revisions.c.number == posts.c.latest_revision)
    return {row.id for row in db.execute(query) if row.status == PostStatus.PENDING}


def release(db: sa.Connection, ids: Sequence[int]) -> None:
    db.execute(revisions.update().where(revisions.c.id.in_(ids)).values(leased_until=None))


def settle(db: sa.Connection, ids: Sequence[int], status: PostStatus) -> set[int]:
    """Those of `ids` that were still pending; a worker that outlived its lease gets none."""
    return set(
        db.scalars(
            revisions.update()
            .where(revisions.c.id.in_(ids), IS_PENDING)
            .values(status=status, leased_until=None)
            .returning(revisions.c.id)
        )
    )
