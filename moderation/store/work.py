"""The queue of work: lease pending revisions, then settle them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from moderation.domain.posts import PostStatus, Stored
from moderation.domain.verdicts import Verdict
from moderation.store.history import STORED, to_stored
from moderation.store.schema import IS_PENDING, revisions, verdicts
from moderation.store.verdict_rows import to_row

# Keeps a batch of long posts well inside its lease.
_BATCH_CHARACTERS = 32_768


@dataclass(frozen=True, kw_only=True)
class Lease:
    revisions: list[Stored]
    attempt: int  # 1 the first time
    more: bool  # whether other work was left waiting


def lease(connection: sa.Connection, limit: int, now: datetime, until: datetime) -> Lease | None:
    """Take the oldest waiting revisions. One that has been tried before is taken alone.

    The attempt is counted now, before inference, because a worker that dies cannot count it.
    """
    waiting = connection.execute(
        sa.select(*STORED, revisions.c.attempts)
        .where(IS_PENDING, sa.func.coalesce(revisions.c.leased_until, now) <= now)
        .order_by(revisions.c.id)
        .limit(limit + 1)
        .with_for_update(skip_locked=True, key_share=True)
    ).all()
    if not waiting:
        return None
    first, *others = waiting[:limit]
    taken, characters = [to_stored(first)], len(first.text)
    for row in others:
        characters += len(row.text)
        if first.attempts or row.attempts or characters > _BATCH_CHARACTERS:
            break
        taken.append(to_stored(row))
    connection.execute(
        revisions.update()
        .where(revisions.c.id.in_([each.id for each in taken]))
        .values(attempts=first.attempts + 1, leased_until=until)
    )
    return Lease(revisions=taken, attempt=first.attempts + 1, more=len(taken) < len(waiting))


def release(connection: sa.Connection, ids: Sequence[int]) -> None:
    connection.execute(revisions.update().where(revisions.c.id.in_(ids)).values(leased_until=None))


def settle(connection: sa.Connection, ids: Sequence[int], status: PostStatus) -> set[int]:
    """Those of `ids` that were still pending; a worker that outlived its lease gets none."""
    return set(
        connection.scalars(
            revisions.update()
            .where(revisions.c.id.in_(ids), IS_PENDING)
            .values(status=status, leased_until=None)
            .returning(revisions.c.id)
        )
    )


def add_verdicts(connection: sa.Connection, found: Mapping[Stored, Verdict], now: datetime) -> None:
    rows = [
        to_row(verdict) | {"revision_id": revision.id, "judged_at": now}
        for revision, verdict in found.items()
    ]
    connection.execute(verdicts.insert(), rows)
