"""API keys, which are stored only as hashes."""

from datetime import datetime

import sqlalchemy as sa

from moderation.domain.keys import Caller, Role
from moderation.store.schema import keys

_LIVE = sa.select(keys.c.id, keys.c.name, keys.c.role).where(keys.c.revoked_at.is_(None))
_BY_HASH = _LIVE.where(keys.c.secret_hash == sa.bindparam("hash"))


def add_key(
    connection: sa.Connection, name: str, role: Role, secret_hash: str, now: datetime
) -> None:
    connection.execute(
        keys.insert().values(name=name, role=role, secret_hash=secret_hash, created_at=now)
    )


def find_caller(connection: sa.Connection, secret_hash: str) -> Caller | None:
    return next(map(_caller, connection.execute(_BY_HASH, {"hash": secret_hash}).all()), None)


def live_keys(connection: sa.Connection) -> list[Caller]:
    return list(map(_caller, connection.execute(_LIVE.order_by(keys.c.id))))


def revoke_key(connection: sa.Connection, name: str, now: datetime) -> bool:
    """Whether a live key had that name. Its row stays, for the decisions made with it."""
    revoke = keys.update().where(keys.c.name == name, keys.c.revoked_at.is_(None))
    return connection.execute(revoke.values(revoked_at=now)).rowcount > 0


def _caller(row: sa.Row[int, str, str]) -> Caller:
    return Caller(key_id=row.id, name=row.name, role=Role(row.role))
