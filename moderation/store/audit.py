"""The audit log."""

from dataclasses import asdict, fields

import sqlalchemy as sa

from moderation.domain.callers import Communities
from moderation.domain.review.audit import Entry
from moderation.store.clauses import within
from moderation.store.schema import audit


def record(db: sa.Connection, entry: Entry) -> None:
    db.execute(audit.insert(), asdict(entry))


def entries(
    db: sa.Connection,
    communities: Communities,
    limit: int,
    *,
    before: int | None = None,
    post_id: str | None = None,
) -> dict[int, Entry]:
    """By number, newest first."""
    query = audit.select().where(within(audit, communities))
    if before is not None:
        query = query.where(audit.c.id < before)
    if post_id is not None:
        query = query.where(audit.c.post_id == post_id)
    rows = db.execute(query.order_by(audit.c.id.desc()).limit(limit)).mappings()
    names = [field.name for field in fields(Entry)]
    return {row["id"]: Entry(**{name: row[name] for name in names}) for row in rows}
