"""A backup is a SQLite file of its source's schema, whichever database that is."""

import sqlite3
from contextlib import AbstractContextManager, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import sqlalchemy as sa

from moderation.domain.errors import ConflictError, InputError
from moderation.new_file import new_file
from moderation.settings import Settings
from moderation.store import erasure
from moderation.store.database import Database, Opening
from moderation.store.migrate import latest_schema, migrate
from moderation.store.schema import UtcDateTime, metadata, model_files, pictures, posts
from moderation.store.upgrade_copies import copy_file

_ROWS_AT_ONCE = 1_000


def back_up(database: Database, path: Path) -> int:
    """Returns the number of posts."""
    try:
        with new_file(path) as part:
            if database.file:
                copy_file(database.file, part)
            else:
                part.touch(mode=0o600)
                _export(database, part)
            with _opened(part) as copy:
                with copy.writing() as db, database.snapshot() as source:
                    behind = copy.schema == latest_schema() and erasure.catch_up(db, source)
                    count = _count_posts(db)
                if behind:
                    copy.rewrite()
    except sqlite3.Error as error:
        raise InputError(f"{path}: {error}") from None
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
        with _opened(copy) as source, source.writing() as reading, database.writing() as writing:
            migrate(reading)
            for table in metadata.sorted_tables:
                if writing.scalar(sa.select(sa.exists().select_from(table))):
                    raise ConflictError("the database has been used: restore into a new one")
            _copy_rows(metadata, reading, writing)
            return _count_posts(writing)


def _opened(path: Path) -> AbstractContextManager[Database]:
    url = sa.URL.create("sqlite", database=str(path)).render_as_string()
    return closing(Database(Settings.for_database(url), Opening.AS_IT_IS))


def _export(source: Database, path: Path) -> None:
    """The tables are read off the new file, since the source's schema may be an older one."""
    tables = sa.MetaData()

    @sa.event.listens_for(tables, "column_reflect")
    def as_declared(_: object, __: object, column: dict[str, Any]) -> None:
        if isinstance(column["type"], sa.DateTime):
            column["type"] = UtcDateTime()
        elif isinstance(column["type"], sa.JSON):
            column["type"] = sa.JSON(none_as_null=True)

    with _opened(path) as target, target.writing() as writing, source.snapshot() as reading:
        migrate(writing, source.schema)
        tables.reflect(writing, only=lambda name, _: name != "alembic_version")
        _copy_rows(tables, reading, writing)


def _copy_rows(tables: sa.MetaData, reading: sa.Connection, writing: sa.Connection) -> None:
    for table in tables.sorted_tables:
        at_once = 1 if table.name in (model_files.name, pictures.name) else _ROWS_AT_ONCE
        with reading.execute(table.select(), execution_options={"yield_per": at_once}) as rows:
            for some in rows.mappings().partitions(at_once):
                writing.execute(table.insert(), list(map(dict, some)))
        if writing.dialect.name == "postgresql" and table.autoincrement_column is not None:
            _continue_numbering(writing, table.autoincrement_column)


def _count_posts(db: sa.Connection) -> int:
    return db.execute(sa.select(sa.func.count()).select_from(posts)).scalar_one()


def _continue_numbering(db: sa.Connection, column: sa.Column[int]) -> None:
    sequence = sa.func.pg_get_serial_sequence(column.table.name, column.name)
    db.execute(sa.select(sa.func.setval(sequence, sa.func.max(column))))
