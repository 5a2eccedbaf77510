"""Issue, recognise and revoke API keys."""

import hashlib
import secrets
from datetime import UTC, datetime

from moderation.domain.errors import ConflictError, InputError, NotFoundError
from moderation.domain.keys import Caller, Role
from moderation.domain.posts import MAX_NAME_CHARACTERS, storable
from moderation.store import keys
from moderation.store.database import Database


def create_key(database: Database, name: str, role: Role) -> str:
    """The new key, which cannot be shown again."""
    if not (name.strip() and name.isprintable() and len(name) <= MAX_NAME_CHARACTERS):
        raise InputError(f"a key's name should be 1 to {MAX_NAME_CHARACTERS} printable characters")
    secret = f"mod_{secrets.token_urlsafe(32)}"
    with database.writing() as connection:
        if any(key.name == name for key in keys.live_keys(connection)):
            raise ConflictError(f"a key named {name!r} exists: revoke it, or choose another name")
        keys.add_key(connection, name, role, _hashed(secret), datetime.now(UTC))
    return secret


def identify(database: Database, secret: str) -> Caller | None:
    with database.reading() as connection:
        return keys.find_caller(connection, _hashed(secret))


def list_keys(database: Database) -> list[Caller]:
    with database.reading() as connection:
        return keys.live_keys(connection)


def revoke_key(database: Database, name: str) -> None:
    with database.writing() as connection:
        if not keys.revoke_key(connection, storable(name), datetime.now(UTC)):
            raise NotFoundError(f"no key is named {name!r}")


def _hashed(secret: str) -> str:
    # A key is 256 random bits, so a slow password hash would add only delay.
    return hashlib.sha256(secret.encode()).hexdigest()
