"""Bring a database to this release's schema."""

from importlib.resources import files

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory

from moderation.domain.errors import StoreError

_LOCK = 0x6D6F6465  # any number, so long as every process takes the same


def migrate(db: sa.Connection) -> None:
    """Runs inside the caller's transaction, one process at a time."""
    if db.dialect.name == "postgresql":
        db.execute(sa.select(sa.func.pg_advisory_xact_lock(_LOCK)))
    config = Config(attributes={"connection": db})
    # Alembic's options go through ConfigParser, which gives % a meaning.
    config.set_main_option(
        "script_location", str(files("moderation.migrations")).replace("%", "%%")
    )
    known = [script.revision for script in ScriptDirectory.from_config(config).walk_revisions()]
    current = MigrationContext.configure(db).get_current_revision()
    if current is not None and current not in known:
        raise StoreError(
            f"the database has schema {current}, which this release does not know: "
            "upgrade moderation, or name another database"
        )
    if current != known[0]:
        command.upgrade(config, "head")
