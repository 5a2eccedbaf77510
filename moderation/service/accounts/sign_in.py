"""Let people into the console: by invitation the first time, and then by password."""

import math
import secrets
import threading
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from moderation.domain.callers import Caller, CallerKind, Grant, Role
from moderation.domain.errors import ForbiddenError, InputError, NotFoundError, TooSoonError
from moderation.domain.messages import Message
from moderation.domain.review.audit import Entry, Event
from moderation.service.accounts.access import admit, described, hashed
from moderation.store import audit
from moderation.store.accounts import callers, sessions
from moderation.store.database import Database, Transaction

SESSION_LENGTH = timedelta(hours=12)
SHORTEST_PASSWORD = 12
_INVITATION_LENGTH = timedelta(days=2)
_FREE_ATTEMPTS = 5
_LONGEST_WAIT = timedelta(minutes=5)
_ATTEMPTS_KEPT = timedelta(days=1)
_LAPSED = Message("this link has been used or has expired: ask an admin for another")

_passwords = PasswordHasher()
# A hash takes 64 MB and a core, which a crowd of guesses must not take from judging.
_one_hash = threading.Lock()


def invite(database: Database, grant: Grant, by: Caller | None = None) -> str:
    """The token of a link that makes one user."""
    if grant.role is Role.PLATFORM:
        raise InputError(Message("a user is a moderator or an admin; a platform gets a key"))
    with database.writing() as db:
        actor, now = by.name if by else "", datetime.now(UTC)
        entry = Entry(at=now, actor=actor, event=Event.INVITE, detail=described(grant))
        audit.record(db, entry)
        return _invitation(db, grant, by, only_as_first_admin=False)


def invite_first_admin(database: Database) -> str | None:
    """None once there is an admin, who also ends every such link that an earlier start printed."""
    with database.writing() as db:
        if sessions.has_admin(db):
            return None
        return _invitation(db, Grant(role=Role.ADMIN), None, only_as_first_admin=True)


def invited_as(database: Database, token: str) -> Grant:
    with database.reading() as db:
        grant = sessions.find_invitation(db, hashed(token), datetime.now(UTC))
    if grant is None:
        raise NotFoundError(_LAPSED)
    return grant


def join(database: Database, token: str, name: str, password: str) -> str:
    """Use up an invitation; returns the new user's session token."""
    invited_as(database, token)
    if len(password) < SHORTEST_PASSWORD:
        raise InputError(
            Message("a password should have at least %(n)s characters", n=SHORTEST_PASSWORD)
        )
    with _one_hash:
        password_hash = _passwords.hash(password)
    with database.writing() as db:
        grant = sessions.use_invitation(db, hashed(token), datetime.now(UTC))
        if grant is None:
            raise NotFoundError(_LAPSED)
        return _session(db, admit(db, CallerKind.USER, name, grant, password_hash, name))


def sign_in(database: Database, name: str, password: str) -> str:
    """A session token. A name that nobody has gets the same answers, after the same time."""
    with database.writing() as db:
        _count_attempt(db, name)
        user, password_hash = callers.find_user(db, name) or (None, None)
    right = False
    with _one_hash, suppress(VerificationError):
        right = _passwords.verify(password_hash or _nobodys_hash(), password)
    if not (user and right):
        raise ForbiddenError(Message("the name or the password is wrong"))
    with database.writing() as db:
        sessions.set_attempts(db, hashed(name), 0, datetime.now(UTC))
        return _session(db, user)


def signed_in(database: Database, token: str) -> Caller | None:
    with database.reading() as db:
        return sessions.find_session(db, hashed(token), datetime.now(UTC))


def sign_out(database: Database, token: str) -> None:
    with database.writing() as db:
        sessions.end_session(db, hashed(token))


def _count_attempt(db: Transaction, name: str) -> None:
    """Counted before the password is tried, so that guesses sent at once gain nothing."""
    now = datetime.now(UTC)
    sessions.forget(db, now, now - _ATTEMPTS_KEPT)
    attempts, latest = sessions.lock_attempts(db, hashed(name), now)
    if attempts >= _FREE_ATTEMPTS:
        wait = min(timedelta(seconds=5 * 2 ** min(attempts - _FREE_ATTEMPTS, 10)), _LONGEST_WAIT)
        if latest + wait > now:
            seconds = math.ceil((latest + wait - now).total_seconds())
            raise TooSoonError(
                Message("too many wrong passwords: wait a little and try again"), seconds
            )
    sessions.set_attempts(db, hashed(name), attempts + 1, now)


def _invitation(
    db: Transaction, grant: Grant, by: Caller | None, *, only_as_first_admin: bool
) -> str:
    token, until = secrets.token_urlsafe(32), datetime.now(UTC) + _INVITATION_LENGTH
    sessions.add_invitation(
        db, hashed(token), grant, until, by=by, only_as_first_admin=only_as_first_admin
    )
    return token


def _session(db: Transaction, user: Caller) -> str:
    token, now = secrets.token_urlsafe(32), datetime.now(UTC)
    sessions.add_session(db, hashed(token), user, now + SESSION_LENGTH)
    audit.record(db, Entry(at=now, actor=user.name, event=Event.SIGN_IN))
    return token


@cache
def _nobodys_hash() -> str:
    return _passwords.hash(secrets.token_urlsafe())
