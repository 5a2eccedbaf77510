"""The audit log, and the record of policies."""

from dataclasses import asdict, fields
from datetime import datetime

import sqlalchemy as sa

from moderation.domain.callers import Communities
from moderation.domain.policy import Policy
from moderation.domain.review.audit import Entry, Event
from moderation.store.clauses import within
from moderation.store.schema import audit, policies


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


def latest_policy(db: sa.Connection) -> Policy | None:
    content = db.scalar(sa.select(policies.c.content).order_by(policies.c.id.desc()).limit(1))
    return None if content is None else Policy.model_validate_json(content)


def note_policy(db: sa.Connection, policy: Policy, now: datetime) -> None:
    """Every process calls it on a change, and the first one records it."""
    if db.dialect.name == "postgresql":
        db.execute(sa.text("LOCK TABLE policies IN SHARE ROW EXCLUSIVE MODE"))
    latest = db.scalar(sa.select(policies.c.version).order_by(policies.c.id.desc()).limit(1))
    if latest != policy.version:
        content = policy.model_dump_json(exclude_none=True)
        db.execute(policies.insert().values(version=policy.version, content=content))
        record(db, Entry(at=now, actor="", event=Event.POLICY, detail=policy.version))
