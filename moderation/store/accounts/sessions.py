"""What lets a user in: invitations, sign-in attempts and sessions."""

from datetime import datetime

import sqlalchemy as sa

from moderation.domain.callers import Caller, CallerKind, Grant, Role
from moderation.store.accounts.callers import IS_LIVE, LIVE, to_caller, to_grant
from moderation.store.clauses import insert
from moderation.store.schema import invitations, keys, sessions, sign_in_attempts

_HAS_ADMIN = sa.exists().where(keys.c.kind == CallerKind.USER, keys.c.role == Role.ADMIN, IS_LIVE)


def has_admin(db: sa.Connection) -> bool:
    return bool(db.scalar(sa.select(_HAS_ADMIN)))


def add_invitation(
    db: sa.Connection,
    token_hash: str,
    grant: Grant,
    until: datetime,
    *,
    by: Caller | None,
    only_as_first_admin: bool,
) -> None:
    db.execute(
        invitations.insert().values(
            token_hash=token_hash,
            role=grant.role,
            communities=grant.communities,
            invited_by=by and by.id,
            only_as_first_admin=only_as_first_admin,
            expires_at=until,
        )
    )


def find_invitation(db: sa.Connection, token_hash: str, now: datetime) -> Grant | None:
    """An invitation lapses with the access of whoever made it."""
    query = invitations.select().where(
        invitations.c.token_hash == token_hash,
        invitations.c.expires_at > now,
        ~sa.and_(invitations.c.only_as_first_admin, _HAS_ADMIN),
        ~sa.exists().where(keys.c.id == invitations.c.invited_by, ~IS_LIVE),
    )
    return next(map(to_grant, db.execute(query).all()), None)


def use_invitation(db: sa.Connection, token_hash: str, now: datetime) -> Grant | None:
    grant = find_invitation(db, token_hash, now)
    used = db.execute(invitations.delete().where(invitations.c.token_hash == token_hash))
    return grant if used.rowcount else None


def lock_attempts(db: sa.Connection, name_hash: str, now: datetime) -> tuple[int, datetime]:
    """How many times a name has been tried, and when last."""
    add = insert(db, sign_in_attempts).values(name_hash=name_hash, attempts=0, latest_at=now)
    row = db.execute(
        add.on_conflict_do_update(
            index_elements=["name_hash"], set_={"name_hash": name_hash}
        ).returning(*sign_in_attempts.c["attempts", "latest_at"])
    ).one()
    return row.attempts, row.latest_at


def set_attempts(db: sa.Connection, name_hash: str, attempts: int, now: datetime) -> None:
    own = sign_in_attempts.update().where(sign_in_attempts.c.name_hash == name_hash)
    db.execute(own.values(attempts=attempts, latest_at=now))


def forget(db: sa.Connection, now: datetime, attempts_before: datetime) -> None:
    db.execute(sessions.delete().where(sessions.c.expires_at < now))
    db.execute(invitations.delete().where(invitations.c.expires_at < now))
    old = sign_in_attempts.c.latest_at < attempts_before
    db.execute(sign_in_attempts.delete().where(old))


def add_session(db: sa.Connection, token_hash: str, user: Caller, until: datetime) -> None:
    db.execute(sessions.insert().values(token_hash=token_hash, key_id=user.id, expires_at=until))


def find_session(db: sa.Connection, token_hash: str, now: datetime) -> Caller | None:
    query = LIVE.join(sessions).where(sessions.c.token_hash == token_hash)
    rows = db.execute(query.where(sessions.c.expires_at > now)).all()
    return next(map(to_caller, rows), None)


def end_session(db: sa.Connection, token_hash: str) -> None:
    db.execute(sessions.delete().where(sessions.c.token_hash == token_hash))
