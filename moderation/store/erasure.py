"""Take texts out of the database, and leave all that was decided about them."""

from collections.abc import Sequence
from datetime import datetime

import sqlalchemy as sa

from moderation.domain.callers import Communities
from moderation.domain.posts import PostStatus
from moderation.domain.review.cases import CaseStatus
from moderation.store.clauses import within
from moderation.store.review.cases import erase_from_cases
from moderation.store.schema import HAS_TEXT, cases, precedents, revisions, verdicts

_AT_ONCE = 500
_NOT_ERASED = revisions.c.status != PostStatus.ERASED


def by_author(db: sa.Connection, author: str, communities: Communities) -> Sequence[int]:
    query = sa.select(revisions.c.id).where(revisions.c.author == author)
    kept = query.where(within(revisions, communities), _NOT_ERASED)
    return db.scalars(kept).all()


def older_than(db: sa.Connection, moment: datetime, limit: int) -> Sequence[int]:
    """Those that wait for a verdict or a moderator are left out."""
    status = sa.select(cases.c.status).where(cases.c.post_id == revisions.c.post_id)
    query = sa.select(revisions.c.id).where(HAS_TEXT, revisions.c.received_at < moment)
    query = query.where(status.scalar_subquery().is_distinct_from(CaseStatus.OPEN))
    return db.scalars(query.order_by(revisions.c.received_at).limit(limit)).all()


def catch_up(copy: sa.Connection, source: sa.Connection) -> None:
    """Erase from a copy what has been erased from its source since the copying began."""
    erased = sa.select(revisions.c.id).where(revisions.c.status == PostStatus.ERASED)
    count = erased.with_only_columns(sa.func.count(revisions.c.id))
    if copy.scalar(count) == source.scalar(count):
        return
    with source.execute(erased, execution_options={"yield_per": _AT_ONCE}) as rows:
        for ids in rows.scalars().partitions(_AT_ONCE):
            kept = sa.select(revisions.c.id).where(revisions.c.id.in_(ids), _NOT_ERASED)
            erase(copy, copy.scalars(kept).all())


def erase(db: sa.Connection, ids: Sequence[int]) -> None:
    # First, so that a worker which holds one has either stored its verdict or never will.
    gone = {"text": "", "search_key": "", "status": PostStatus.ERASED, "leased_until": None}
    gone |= {"author_name": None, "metadata": None}
    db.execute(revisions.update().where(revisions.c.id.in_(ids)).values(gone))
    quoted = {"restored": "", "poll": None, "votes": (), "spans": (), "denied_phrases": ()}
    db.execute(verdicts.update().where(verdicts.c.revision_id.in_(ids)).values(quoted))
    erase_from_cases(db, ids)  # it waits for a decision under way, which would leave a precedent
    db.execute(precedents.delete().where(precedents.c.revision_id.in_(ids)))
