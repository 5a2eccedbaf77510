"""Issue and recognise API keys; list, change and revoke users as well."""

import hashlib
import secrets
import time
from collections.abc import Sequence
from datetime import UTC, datetime

from moderation.domain.callers import Caller, CallerKind, Grant, Role
from moderation.domain.errors import ConflictError, InputError, NotFoundError
from moderation.domain.messages import Message
from moderation.domain.posts import MAX_NAME_CHARACTERS, storable
from moderation.domain.review.audit import Entry, Event, Facts
from moderation.store import audit
from moderation.store.accounts import callers, invitations
from moderation.store.database import Database, Transaction
from moderation.store.review import claims
from moderation.text.fold import fold

KEY_TRUSTED_SECONDS = 0.1  # how long a server may go by its last look-up of a key
# What the audit log calls the command line and the configuration file, in each language.
_RESERVED = ("the server", "服务器")


def create_key(database: Database, name: str, grant: Grant, actor: str = "") -> str:
    """The new key, which cannot be shown again."""
    secret = f"mod_{secrets.token_urlsafe(32)}"
    with database.writing() as db:
        admit(db, CallerKind.KEY, name, grant, hashed(secret), actor)
    return secret


def admit(
    db: Transaction, kind: CallerKind, name: str, grant: Grant, secret_hash: str, actor: str
) -> Caller:
    """The record goes by names, so a name is never given again, except to replace a key."""
    if not (_look(name) and name.isprintable() and len(name) <= MAX_NAME_CHARACTERS):
        raise InputError(
            Message("a name should be 1 to %(n)s printable characters", n=MAX_NAME_CHARACTERS)
        )
    taken = callers.lock_names(db, with_revoked_keys=kind is CallerKind.USER)
    if _look(name) in map(_look, (*taken, *_RESERVED)):
        raise ConflictError(
            Message("this name, or one that looks like it, exists or has been used: choose another")
        )
    caller = callers.add_caller(db, kind, name, grant, secret_hash, datetime.now(UTC))
    log(db, actor, Event.CREATE, name, Facts(kind=kind) | facts_of(grant))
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


def change_access(database: Database, name: str, grant: Grant, actor: str = "") -> None:
    """It holds from the user's next page on."""
    require_for_user(grant)
    with database.writing() as db:
        user = named(db, CallerKind.USER, name)
        if grant != Grant(role=user.role, communities=user.communities):
            _withdraw_from(db, user)
            callers.set_grant(db, user, grant)
            log(db, actor, Event.CHANGE_ACCESS, user.name, facts_of(grant))


def revoke(database: Database, kind: CallerKind, name: str, actor: str = "") -> None:
    """No request that starts after it returns is let in."""
    with database.writing() as db:
        caller = named(db, kind, name)
        _withdraw_from(db, caller)
        callers.revoke(db, caller, datetime.now(UTC))
        log(db, actor, Event.REVOKE, caller.name, Facts(kind=kind))
    if kind is CallerKind.KEY:
        time.sleep(KEY_TRUSTED_SECONDS)


def named(db: Transaction, kind: CallerKind, name: str) -> Caller:
    found = callers.find_named(db, kind, storable(name))
    if found:
        return found[0]
    if kind is CallerKind.KEY:
        raise NotFoundError(Message("no key is named %(name)s", name=repr(name)))
    raise NotFoundError(Message("no user is named %(name)s", name=repr(name)))


def require_for_user(grant: Grant) -> None:
    if grant.role is Role.PLATFORM:
        raise InputError(Message("a user is a moderator or an admin; a platform gets a key"))


def facts_of(grant: Grant) -> Facts:
    return Facts(role=grant.role, communities=list(map(storable, grant.communities or ())))


def log(
    db: Transaction, actor: str, event: Event, name: str = "", facts: Facts | None = None
) -> None:
    entry = Entry(at=datetime.now(UTC), actor=actor, event=event, detail=name, facts=facts or {})
    audit.record(db, entry)


def hashed(token: str) -> str:
    # A token is 256 random bits, so a slow password hash would add only delay.
    return hashlib.sha256(storable(token).encode()).hexdigest()


def _withdraw_from(db: Transaction, caller: Caller) -> None:
    """What they hold or have handed out rested on the access that they had."""
    claims.release_all(db, caller)
    invitations.remove_made_by(db, caller)
    invitations.remove_spent(db)


def _look(name: str) -> str:
    return "".join(fold(name).text.casefold().split())
