"""The audit log, and the moderators' notes that go with its entries."""

from collections.abc import Collection
from dataclasses import asdict, fields
from heapq import nlargest
from operator import itemgetter

import sqlalchemy as sa

from moderation.domain.callers import Communities
from moderation.domain.review.audit import AuditFilters, Entry, Event
from moderation.store.schema import audit, notes

_WITH_NOTES = audit.outerjoin(notes, notes.c.entry_id == audit.c.id)


def record(db: sa.Connection, entry: Entry) -> None:
    row = asdict(entry)
    note = row.pop("note")
    number = db.scalar(audit.insert().returning(audit.c.id), row)
    if note:
        db.execute(notes.insert().values(entry_id=number, revision_id=entry.revision_id, text=note))


def entries(
    db: sa.Connection,
    communities: Communities,
    filters: AuditFilters,
    limit: int,
    before: int | None = None,
) -> dict[int, Entry]:
    """By number, newest first."""
    query = sa.select(audit, sa.func.coalesce(notes.c.text, "").label("note"))
    wanted = [audit.c[name] == value for name, value in vars(filters).items() if value is not None]
    query = query.select_from(_WITH_NOTES).where(*wanted).order_by(audit.c.id.desc()).limit(limit)
    if before is not None:
        query = query.where(audit.c.id < before)
    # SQLite would read all of a community's entries to find one post's or person's, unless its
    # index is hidden, and all of several communities' to sort them, unless each is asked by itself.
    place = audit.c.community + "" if filters.post_id or filters.actor else audit.c.community
    queries = [query] if communities is None else [query.where(place == n) for n in {*communities}]
    found = (row for each in queries for row in db.execute(each).mappings())
    rows = nlargest(limit, found, key=itemgetter("id"))
    names = [field.name for field in fields(Entry)]
    return {row["id"]: Entry(**{name: row[name] for name in names}) for row in rows}


def saved_note(db: sa.Connection, post_ids: Collection[str], actor: str) -> str | None:
    """The note that `actor` last saved on these posts, unless one has been decided since."""
    query = sa.select(*audit.c["event", "actor"], notes.c.text).select_from(_WITH_NOTES)
    for row in db.execute(
        query.where(audit.c.post_id.in_(post_ids)).order_by(audit.c.id.desc())
    ).all():
        if row.event in (Event.APPROVE, Event.REMOVE):
            break
        if (row.event, row.actor) == (Event.NOTE, actor):
            return str(row.text) if row.text else None
    return None
