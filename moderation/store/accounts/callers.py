"""API keys and console users, whose secrets are stored only as hashes."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa

from moderation.domain.callers import Caller, CallerKind, Grant, Role
from moderation.store.schema import keys

IS_LIVE = keys.c.revoked_at.is_(None)
LIVE = sa.select(*keys.c["id", "kind", "name", "role", "communities"]).where(IS_LIVE)
_BY_HASH = LIVE.where(keys.c.secret_hash == sa.bindparam("hash"))


def add_caller(
    db: sa.Connection,
    kind: CallerKind,
    name: str,
    grant: Grant,
    secret_hash: str,
    now: datetime,
) -> Caller | None:
    """None if a live key or user has the name."""
    if db.dialect.name == "postgresql":
        db.execute(sa.text("LOCK TABLE keys IN SHARE ROW EXCLUSIVE MODE"))
    if db.execute(LIVE.where(keys.c.name == name)).first():
        return None
    add = keys.insert().values(
        kind=kind,
        name=name,
        role=grant.role,
        communities=grant.communities,
        secret_hash=secret_hash,
        created_at=now,
    )
    return to_caller(db.execute(add.returning(*LIVE.selected_columns)).one())


def find_key(db: sa.Connection, secret_hash: str) -> Caller | None:
    return next(map(to_caller, db.execute(_BY_HASH, {"hash": secret_hash}).all()), None)


def find_user(db: sa.Connection, name: str) -> tuple[Caller, str] | None:
    """The user, and their password's hash."""
    query = LIVE.add_columns(keys.c.secret_hash)
    row = db.execute(query.where(keys.c.kind == CallerKind.USER, keys.c.name == name)).first()
    return (to_caller(row), row.secret_hash) if row else None


def live_callers(db: sa.Connection) -> list[Caller]:
    return list(map(to_caller, db.execute(LIVE.order_by(keys.c.id))))


def revoke(db: sa.Connection, kind: CallerKind, name: str, now: datetime) -> bool:
    """Whether there was one. Its row stays, for the decisions made with it."""
    live = keys.update().where(keys.c.kind == kind, keys.c.name == name, IS_LIVE)
    return db.execute(live.values(revoked_at=now)).rowcount > 0


def to_grant(row: Any) -> Grant:
    return Grant(role=Role(row.role), communities=row.communities and tuple(row.communities))


def to_caller(row: Any) -> Caller:
    grant = to_grant(row)
    return Caller(
        id=row.id,
        kind=CallerKind(row.kind),
        name=row.name,
        role=grant.role,
        communities=grant.communities,
    )
