"""A backup is a SQLite file of the same schema, whichever database it comes from or goes to."""

import sqlite3
from contextlib import AbstractContextManager, closing
from pathlib import Path
from tempfile import TemporaryDirectory

import sqlalchemy as sa
from pydantic import SecretStr

from moderation.domain.errors import ConflictError, InputError
from moderation.settings import Settings
from moderation.store.database import Database
from moderation.store.schema import metadata, model_files, posts

_ROWS_AT_ONCE = 1_000


def back_up(database: Database, path: Path) -> int:
    """Returns the number of posts. The file appears only once it is whole."""
    if path.exists():
        raise InputError(f"{path} exists: name a new file")
    try:
        with TemporaryDirectory(dir=path.parent) as folder:
            part = Path(folder, "backup.db")
            part.touch(mode=0o600)
            with _opened(part) as target:
                count = _copy(database, target)
            with closing(sqlite3.connect(part)) as whole:
                # Reading a file in WAL mode makes two more beside it, which read-only media refuse.
                whole.execute("PRAGMA journal_mode = DELETE")
            part.rename(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    return count


def restore(path: Path, database: Database) -> int:
    """Returns the number of posts. It works on a copy, since an older schema is upgraded first."""
    with TemporaryDirectory() as folder:
        copy = Path(folder, "backup.db")
        try:
            with (
                closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as given,
                closing(sqlite3.connect(copy)) as ours,
            ):
                given.execute("SELECT 1 FROM alembic_version, revisions LIMIT 1").close()
                given.backup(ours)
        except sqlite3.Error as error:
            raise InputError(f"{path} cannot be read as a backup: {error}") from None
        with _opened(copy) as source:
            return _copy(source, database)


def _opened(path: Path) -> AbstractContextManager[Database]:
    url = sa.URL.create("sqlite", database=str(path)).render_as_string()
    # Validating would let MODERATION_DATABASE_URL take the place of this address.
    return closing(Database(Settings.model_construct(database_url=SecretStr(url))))


def _copy(source: Database, target: Database) -> int:
    with source.snapshot() as reading, target.writing() as writing:
        for table in metadata.sorted_tables:
            if writing.scalar(sa.select(sa.exists().select_from(table))):
                raise ConflictError("the database has been used: restore into a new one")
        for table in metadata.sorted_tables:
            at_once = 1 if table is model_files else _ROWS_AT_ONCE
            with reading.execute(table.select(), execution_options={"yield_per": at_once}) as rows:
                for some in rows.mappings().partitions(at_once):
                    writing.execute(table.insert(), list(map(dict, some)))
            if writing.dialect.name == "postgresql" and table.autoincrement_column is not None:
                _continue_numbering(writing, table.autoincrement_column)
        return writing.execute(sa.select(sa.func.count()).select_from(posts)).scalar_one()


def _continue_numbering(db: sa.Connection, column: sa.Column[int]) -> None:
    sequence = sa.func.pg_get_serial_sequence(column.table.name, column.name)
    db.execute(sa.select(sa.func.setval(sequence, sa.func.max(column))))
