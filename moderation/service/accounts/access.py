"""Issue, recognise and revoke API keys; list and revoke users as well."""

import hashlib
import secrets
from collections.abc import Sequence
from datetime import UTC, datetime

from moderation.domain.callers import Caller, CallerKind, Grant
from moderation.domain.errors import ConflictError, InputError, NotFoundError
from moderation.domain.messages import Message
from moderation.domain.posts import MAX_NAME_CHARACTERS, storable
from moderation.domain.review.audit import Entry, Event
from moderation.store import audit
from moderation.store.accounts import callers
from moderation.store.database import Database, Transaction


def create_key(database: Database, name: str, grant: Grant, actor: str = "") -> str:
    """The new key, which cannot be shown again."""
    secret = f"mod_{secrets.token_urlsafe(32)}"
    with database.writing() as db:
        admit(db, CallerKind.KEY, name, grant, hashed(secret), actor)
    return secret


def admit(
    db: Transaction, kind: CallerKind, name: str, grant: Grant, secret_hash: str, actor: str
) -> Caller:
    if not (name.strip() and name.isprintable() and len(name) <= MAX_NAME_CHARACTERS):
        raise InputError(
            Message("a name should be 1 to %(n)s printable characters", n=MAX_NAME_CHARACTERS)
        )
    now = datetime.now(UTC)
    caller = callers.add_caller(db, kind, name, grant, secret_hash, now)
    if caller is None:
        raise ConflictError(Message("a key or user with this name exists: choose another name"))
    detail = f"{kind} {name}: {described(grant)}"
    audit.record(db, Entry(at=now, actor=actor, event=Event.CREATE, detail=detail))
    return caller


def identify(database: Database, secret: str) -> Caller | None:
    return identify_each(database, [secret])[0]


def identify_each(database: Database, given: Sequence[str]) -> list[Caller | None]:
    with database.reading() as db:
        found = {secret: callers.find_key(db, hashed(secret)) for secret in set(given)}
    return [found[secret] for secret in given]


def list_callers(database: Database, kind: CallerKind) -> list[Caller]:
    with database.reading() as db:
        return [caller for caller in callers.live_callers(db) if caller.kind is kind]


def revoke(database: Database, kind: CallerKind, name: str, actor: str = "") -> None:
    with database.writing() as db:
        now = datetime.now(UTC)
        if not callers.revoke(db, kind, storable(name), now):
            raise NotFoundError(
                Message("no %(kind)s is named %(name)s", kind=Message(kind), name=repr(name))
            )
        detail = f"{kind} {name}"
        audit.record(db, Entry(at=now, actor=actor, event=Event.REVOKE, detail=detail))


def described(grant: Grant) -> str:
    where = "" if grant.communities is None else f" in {', '.join(grant.communities)}"
    return storable(f"{grant.role}{where}")


def hashed(token: str) -> str:
    # A token is 256 random bits, so a slow password hash would add only delay.
    return hashlib.sha256(storable(token).encode()).hexdigest()
