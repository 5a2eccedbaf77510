"""Hash and check passwords, and slow down whoever guesses them."""

import math
import secrets
import threading
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from moderation.domain.callers import Caller, CallerKind
from moderation.domain.errors import InputError, TooSoonError
from moderation.domain.messages import Message
from moderation.domain.review.audit import Event
from moderation.service.accounts.access import hashed, log
from moderation.store.accounts import callers, invitations, sessions
from moderation.store.database import Database, Transaction

SHORTEST_PASSWORD = 12
_FREE_ATTEMPTS = 5
_LONGEST_WAIT = timedelta(minutes=5)
_ATTEMPTS_KEPT = timedelta(days=1)

_hasher = PasswordHasher()
# A hash takes 64 MB and a core, which a crowd of guesses must not take from judging.
_one_hash = threading.Lock()


def hash_of(password: str) -> str:
    if len(password) < SHORTEST_PASSWORD:
        raise InputError(
            Message("a password should have at least %(n)s characters", n=SHORTEST_PASSWORD)
        )
    with _one_hash:
        return _hasher.hash(password)


def owner_of(database: Database, name: str, password: str) -> Caller | None:
    """A name that nobody has gets the same answers, after the same time."""
    with database.writing() as db:
        _count_attempt(db, name)
        user, password_hash = callers.find_named(db, CallerKind.USER, name) or (None, None)
    right = False
    with _one_hash, suppress(VerificationError):
        right = _hasher.verify(password_hash or _nobodys_hash(), password)
    if not (user and right):
        return None
    with database.writing() as db:
        _forgive(db, name)
    return user


def replace(db: Transaction, user: Caller, password_hash: str) -> None:
    """Whoever knew the old one, or holds a link that resets it, is shut out."""
    callers.set_secret(db, user, password_hash)
    sessions.end_all(db, user)
    invitations.remove_resets(db, user)
    _forgive(db, user.name)
    log(db, user.name, Event.CHANGE_PASSWORD)


def _forgive(db: Transaction, name: str) -> None:
    sessions.set_attempts(db, hashed(name), 0, datetime.now(UTC))


def _count_attempt(db: Transaction, name: str) -> None:
    """Counted before the password is tried, so that guesses sent at once gain nothing."""
    now = datetime.now(UTC)
    sessions.forget(db, now, now - _ATTEMPTS_KEPT)
    attempts, latest = sessions.lock_attempts(db, hashed(name), now)
    if attempts >= _FREE_ATTEMPTS:
        wait = min(timedelta(seconds=5 * 2 ** min(attempts - _FREE_ATTEMPTS, 10)), _LONGEST_WAIT)
        if latest + wait > now:
            seconds = math.ceil((latest + wait - now).total_seconds())
            said = Message("too many wrong passwords: wait a little and try again")
            raise TooSoonError(said, seconds)
    sessions.set_attempts(db, hashed(name), attempts + 1, now)


@cache
def _nobodys_hash() -> str:
    return _hasher.hash(secrets.token_urlsafe())
