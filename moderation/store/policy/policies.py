"""Each policy that has been in force."""

from datetime import datetime

import sqlalchemy as sa

from moderation.domain.policy import Policy
from moderation.domain.review.audit import Entry, Event
from moderation.store.audit import record
from moderation.store.schema import policies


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
