"""The queue of work: lease pending revisions, then settle them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from moderation.domain.posts import PostStatus, StoredRevision
from moderation.store.bulk import among, as_columns
from moderation.store.clauses import CLOCK_SLACK, is_free
from moderation.store.review.history import REVISION_COLUMNS, to_revision
from moderation.store.schema import AWAITS_PICTURES, IS_PENDING, posts, revisions

# Keeps a batch of long posts well inside its lease.
_BATCH_CHARACTERS = 32_768
_CHARACTERS_A_PICTURE = 1_000
_FREE = IS_PENDING, is_free(revisions.c.leased_until, sa.bindparam("now"), sa.bindparam("latest"))
_FIRST_SENDER = sa.select(revisions.c.sender).where(*_FREE).order_by(revisions.c.sender).limit(1)
_SENDER_AFTER = _FIRST_SENDER.where(revisions.c.sender > sa.bindparam("served"))
_WAITING = (
    sa.select(*REVISION_COLUMNS, revisions.c.attempts)
    .where(*_FREE, revisions.c.sender == sa.bindparam("sender"))
    .order_by(*revisions.c["community", "id"])
    .limit(sa.bindparam("most"))
    .with_for_update(skip_locked=True, key_share=True)
)
_WAITING_AFTER = _WAITING.where(revisions.c.community > sa.bindparam("served"))
_WAITING_UP_TO = _WAITING.where(revisions.c.community <= sa.bindparam("served"))
# For rows that are found by their keys: IS_PENDING would draw the planner to the whole backlog.
_STILL_PENDING = revisions.c.status.is_not_distinct_from(PostStatus.PENDING)
_UNTRIED = (
    sa.select(*REVISION_COLUMNS, revisions.c.attempts)
    .where(among(revisions.c.post_id, "posts"))
    .where(_STILL_PENDING, revisions.c.attempts == 0, revisions.c.leased_until.is_(None))
    .order_by(revisions.c.id)
    .limit(sa.bindparam("most"))
    .with_for_update(skip_locked=True, key_share=True)
)
# Built once: for a batch of one or two posts, building a statement costs more than running it.
_UPDATE = revisions.update().where(among(revisions.c.id, "ids"))
_SETTLE = _UPDATE.where(_STILL_PENDING).returning(revisions.c.id)
_LATEST = as_columns(
    sa.select(posts.c.id, revisions.c.status, revisions.c.picture_keys)
    .join(revisions)
    .where(among(posts.c.id, "posts"))
    .where(revisions.c.number == posts.c.latest_revision)
)


@dataclass(frozen=True, kw_only=True)
class Lease:
    revisions: list[StoredRevision]
    attempt: int  # 1 the first time
    more: bool  # whether other work was left waiting


@dataclass
class Turns:
    """Whom one judge has served last. Its next lease starts after them."""

    sender: str = ""
    communities: dict[str, str] = field(default_factory=dict)  # of the senders with work left


def lease(
    db: sa.Connection, limit: int, now: datetime, until: datetime, turns: Turns
) -> Lease | None:
    """Take one sender's waiting revisions.

    Senders take turns, and so do the communities of each, so that a flood holds up only its own.
    One that has been tried before is taken alone. The attempt is counted now, before inference,
    because a worker that dies cannot count it.
    """
    times = {"now": now, "latest": until + CLOCK_SLACK}
    sender = db.scalar(_SENDER_AFTER, {**times, "served": turns.sender})
    if sender is None and (sender := db.scalar(_FIRST_SENDER, times)) is None:
        return None
    turns.sender, served = sender, turns.communities.pop(sender, None)
    waiting: list[sa.Row[*tuple[Any, ...]]] = []
    for query in [_WAITING] if served is None else [_WAITING_AFTER, _WAITING_UP_TO]:
        if wanted := limit + 1 - len(waiting):
            waiting += db.execute(
                query, {**times, "sender": sender, "most": wanted, "served": served}
            ).all()
    if (taken := _take(db, waiting, limit, until)) is None:
        return None
    if not taken.more:
        return replace(taken, more=db.scalar(_FIRST_SENDER, times) is not None)
    if taken.attempt == 1:
        # A community that got only the end of this batch has the start of the next.
        communities = [each.community for each in taken.revisions]
        whole = [each for each in communities if each != waiting[len(communities)].community]
        served = (whole or communities)[-1]
    if served is not None:
        turns.communities[sender] = served
    return taken


def lease_posts(
    db: sa.Connection, post_ids: Sequence[str], limit: int, until: datetime
) -> Lease | None:
    """Take these posts out of turn, unless a worker has tried them."""
    waiting = db.execute(_UNTRIED, {"posts": post_ids, "most": limit + 1}).all()
    return _take(db, waiting, limit, until)


def _take(
    db: sa.Connection, waiting: Sequence[sa.Row[*tuple[Any, ...]]], limit: int, until: datetime
) -> Lease | None:
    if not waiting:
        return None
    first, *others = waiting[:limit]
    taken, characters = [to_revision(first)], len(first.text)
    for row in others:
        characters += len(row.text) + _CHARACTERS_A_PICTURE * len(row.picture_keys.split())
        if first.attempts or row.attempts or characters > _BATCH_CHARACTERS:
            break
        taken.append(to_revision(row))
    ids = [each.id for each in taken]
    db.execute(_UPDATE, {"ids": ids, "attempts": first.attempts + 1, "leased_until": until})
    return Lease(revisions=taken, attempt=first.attempts + 1, more=len(waiting) > len(taken))


def waiting_by_sender(db: sa.Connection) -> dict[str, int]:
    query = sa.select(revisions.c.sender, sa.func.count()).where(IS_PENDING)
    return dict(db.execute(query.group_by(revisions.c.sender)).all())


def waiting_by_community(db: sa.Connection, least: int) -> dict[tuple[str, str], int]:
    """Each sender's, where they are at least so many."""
    place = revisions.c["sender", "community"]
    query = sa.select(*place, sa.func.count()).where(IS_PENDING).group_by(*place)
    found = db.execute(query.having(sa.func.count() >= least))
    return {(row.sender, row.community): row[-1] for row in found}


def settled(db: sa.Connection, post_ids: Collection[str]) -> dict[str, str]:
    """Those whose latest text waits for no verdict, each with its pictures' keys."""
    latest = zip(*db.execute(_LATEST, {"posts": post_ids}).one(), strict=True)
    waiting = PostStatus.PENDING, AWAITS_PICTURES
    return {each: keys for each, status, keys in latest if status not in waiting}


def release(db: sa.Connection, ids: Sequence[int]) -> None:
    db.execute(_UPDATE, {"ids": ids, "leased_until": None})


def settle(db: sa.Connection, ids: Sequence[int], status: PostStatus) -> set[int]:
    """Those of `ids` that were still pending; a worker that outlived its lease gets none."""
    return set(db.scalars(_SETTLE, {"ids": ids, "status": status, "leased_until": None}).all())
