"""Sign-in attempts and sessions."""

from datetime import datetime

import sqlalchemy as sa

from moderation.domain.callers import Caller
from moderation.store.accounts.callers import LIVE, to_caller
from moderation.store.clauses import insert
from moderation.store.schema import invitations, sessions, sign_in_attempts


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


def end_all(db: sa.Connection, user: Caller) -> None:
    db.execute(sessions.delete().where(sessions.c.key_id == user.id))
