"""The queue of work: lease pending revisions, then settle them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from moderation.domain.cases import CaseStatus
from moderation.domain.posts import PostStatus
from moderation.domain.verdicts import Verdict
from moderation.store.intake import lock_posts, new_id
from moderation.store.schema import IS_PENDING, cases, revisions, verdicts
from moderation.store.verdict_rows import to_row

# Keeps a batch of long posts well inside its lease.
_BATCH_CHARACTERS = 32_768


@dataclass(frozen=True, kw_only=True)
class Lease:
    texts: dict[int, str]  # by revision id
    attempt: int  # 1 the first time
    more: bool  # whether other work was left waiting


def lease(connection: sa.Connection, limit: int, now: datetime, until: datetime) -> Lease | None:
    """Take the oldest waiting revisions. One that has been tried before is taken alone.

    The attempt is counted now, before inference, because a worker that dies cannot count it.
    """
    waiting = connection.execute(
        sa.select(revisions.c.id, revisions.c.attempts, revisions.c.text)
        .where(IS_PENDING, sa.func.coalesce(revisions.c.leased_until, now) <= now)
        .order_by(revisions.c.id)
        .limit(limit + 1)
        .with_for_update(skip_locked=True, key_share=True)
    ).all()
    if not waiting:
        return None
    first, *others = waiting[:limit]
    texts, characters = {first.id: first.text}, len(first.text)
    for row in others:
        characters += len(row.text)
        if first.attempts or row.attempts or characters > _BATCH_CHARACTERS:
            break
        texts[row.id] = row.text
    connection.execute(
        revisions.update()
        .where(revisions.c.id.in_(texts))
        .values(attempts=first.attempts + 1, leased_until=until)
    )
    return Lease(texts=texts, attempt=first.attempts + 1, more=len(texts) < len(waiting))


def release(connection: sa.Connection, ids: Sequence[int]) -> None:
    connection.execute(revisions.update().where(revisions.c.id.in_(ids)).values(leased_until=None))


def record_verdicts(connection: sa.Connection, found: Mapping[int, Verdict], now: datetime) -> None:
    settled = _settle(connection, list(found), PostStatus.JUDGED)
    if settled:
        rows = [
            to_row(found[row.id]) | {"revision_id": row.id, "judged_at": now} for row in settled
        ]
        connection.execute(verdicts.insert(), rows)
    borderline = [(row, found[row.id].score) for row in settled if found[row.id].needs_review]
    _open_cases(connection, borderline, now)


def record_failures(connection: sa.Connection, ids: Sequence[int], now: datetime) -> None:
    """Hand the revisions to people, ahead of all others: nothing is known about them."""
    _open_cases(
        connection, [(row, 1.0) for row in _settle(connection, ids, PostStatus.FAILED)], now
    )


_Settled = sa.Row[int, str, int]


def _settle(
    connection: sa.Connection, ids: Sequence[int], status: PostStatus
) -> Sequence[_Settled]:
    """Those of `ids` that were still pending; a worker that outlived its lease gets none."""
    return connection.execute(
        revisions.update()
        .where(revisions.c.id.in_(ids), IS_PENDING)
        .values(status=status, leased_until=None)
        .returning(revisions.c.id, revisions.c.post_id, revisions.c.number)
    ).all()


def _open_cases(
    connection: sa.Connection, prioritised: Sequence[tuple[_Settled, float]], now: datetime
) -> None:
    if not prioritised:
        return
    latest = lock_posts(connection, [row.post_id for row, _ in prioritised])
    rows = [
        {
            "id": new_id(),
            "revision_id": row.id,
            "status": CaseStatus.OPEN
            if row.number == latest[row.post_id]
            else CaseStatus.SUPERSEDED,
            "priority": priority,
            "opened_at": now,
        }
        for row, priority in prioritised
    ]
    connection.execute(cases.insert(), rows)
