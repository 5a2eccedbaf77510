"""Bring a database to this release's schema."""

from collections.abc import Callable
from functools import cache
from importlib.resources import files

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory

from moderation.domain.errors import StoreError

_LOCK = 0x6D6F6465  # any number, so long as every process takes the same


def migrate(
    db: sa.Connection, to: str | None = None, first: Callable[[str], None] | None = None
) -> None:
    """Runs inside the caller's transaction, one process at a time.

    If there are tables to change, `first` is called with their schema before anything happens.
    """
    if db.dialect.name == "postgresql":
        db.execute(sa.select(sa.func.pg_advisory_xact_lock(_LOCK)))
    found, to = schema_of(db), to or latest_schema()
    if found != to:
        if found and first:
            first(found)
        command.upgrade(_config(db), to)


def schema_of(db: sa.Connection) -> str | None:
    found = MigrationContext.configure(db).get_current_revision()
    if found is not None and found not in _schemas():
        raise StoreError(
            f"the database has schema {found}, which this release does not know: "
            "upgrade moderation, or name another database"
        )
    return found


def latest_schema() -> str:
    return _schemas()[0]


@cache
def _schemas() -> list[str]:
    return [each.revision for each in ScriptDirectory.from_config(_config(None)).walk_revisions()]


def _config(db: sa.Connection | None) -> Config:
    config = Config(attributes={"connection": db})
    # Alembic's options go through ConfigParser, which gives % a meaning.
    config.set_main_option(
        "script_location", str(files("moderation.migrations")).replace("%", "%%")
    )
    return config
