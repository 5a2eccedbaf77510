"""API keys and console users, whose secrets are stored only as hashes."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa

from moderation.domain.callers import Caller, CallerKind, Grant, Role
from moderation.store.clauses import lock_by_name
from moderation.store.schema import keys

IS_LIVE = keys.c.revoked_at.is_(None)
LIVE = sa.select(*keys.c["id", "kind", "name", "role", "communities"]).where(IS_LIVE)
_BY_HASH = LIVE.where(keys.c.secret_hash == sa.bindparam("hash"))


def lock_names(db: sa.Connection, *, with_revoked_keys: bool) -> list[str]:
    """The names that are taken. Nobody else takes one until the commit."""
    lock_by_name(db, ["callers"])
    counted = sa.true() if with_revoked_keys else IS_LIVE | (keys.c.kind == CallerKind.USER)
    return list(db.scalars(sa.select(keys.c.name).where(counted)))


def add_caller(
    db: sa.Connection, kind: CallerKind, name: str, grant: Grant, secret_hash: str, now: datetime
) -> Caller:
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


def find_named(db: sa.Connection, kind: CallerKind, name: str) -> tuple[Caller, str] | None:
    """The key or user, and their secret's hash."""
    query = LIVE.add_columns(keys.c.secret_hash)
    row = db.execute(query.where(keys.c.kind == kind, keys.c.name == name)).first()
    return (to_caller(row), row.secret_hash) if row else None


def live_callers(db: sa.Connection) -> list[Caller]:
    return list(map(to_caller, db.execute(LIVE.order_by(keys.c.id))))


def set_grant(db: sa.Connection, caller: Caller, grant: Grant) -> None:
    _set(db, caller, role=grant.role, communities=grant.communities)


def set_secret(db: sa.Connection, caller: Caller, secret_hash: str) -> None:
    _set(db, caller, secret_hash=secret_hash)


def revoke(db: sa.Connection, caller: Caller, now: datetime) -> None:
    """Its row stays, for the decisions made with it."""
    _set(db, caller, revoked_at=now)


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


def _set(db: sa.Connection, caller: Caller, **values: Any) -> None:
    db.execute(keys.update().filter_by(id=caller.id).values(values))
