"""Let users into the console by their passwords, and out again."""

import secrets
from datetime import UTC, datetime, timedelta

from moderation.domain.callers import Caller
from moderation.domain.errors import ForbiddenError
from moderation.domain.messages import Message
from moderation.domain.review.audit import Event
from moderation.service.accounts import passwords
from moderation.service.accounts.access import hashed, log
from moderation.store.accounts import sessions
from moderation.store.database import Database, Transaction
from moderation.store.review import claims

SESSION_LENGTH = timedelta(hours=12)


def sign_in(database: Database, name: str, password: str) -> str:
    """A session token."""
    user = passwords.owner_of(database, name, password)
    if user is None:
        raise ForbiddenError(Message("the name or the password is wrong"))
    with database.writing() as db:
        return start_session(db, user)


def change_password(database: Database, user: Caller, current: str, new: str) -> str:
    """It ends all their sessions, and returns the token of a new one."""
    if passwords.owner_of(database, user.name, current) is None:
        raise ForbiddenError(Message("the current password is wrong"))
    password_hash = passwords.hash_of(new)
    with database.writing() as db:
        passwords.replace(db, user, password_hash)
        return start_session(db, user)


def start_session(db: Transaction, user: Caller) -> str:
    token = secrets.token_urlsafe(32)
    sessions.add_session(db, hashed(token), user, datetime.now(UTC) + SESSION_LENGTH)
    log(db, user.name, Event.SIGN_IN)
    return token


def signed_in(database: Database, token: str) -> Caller | None:
    with database.reading() as db:
        return sessions.find_session(db, hashed(token), datetime.now(UTC))


def sign_out(database: Database, token: str) -> None:
    user = signed_in(database, token)
    with database.writing() as db:
        sessions.end_session(db, hashed(token))
        if user:
            claims.release(db, user)
