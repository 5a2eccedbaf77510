"""Connections and transactions, on SQLite or PostgreSQL."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import sqlalchemy as sa

from moderation.domain.errors import ConfigError, StoreError
from moderation.settings import Settings, home
from moderation.store.migrate import migrate

Transaction = sa.Connection  # for the layers above, which only pass it on
_WAIT_SECONDS = 30
_URL_FORMS = "database_url should be sqlite:///FILE or postgresql://USER:PASSWORD@HOST/NAME"


class Database:
    """Opening it creates or upgrades the tables. Its pool does not survive a fork."""

    def __init__(self, settings: Settings) -> None:
        url = _url(settings)
        on_sqlite = url.get_backend_name() == "sqlite"
        self._engine = _sqlite_engine(url) if on_sqlite else _postgresql_engine(url)
        # SQLite's waiting writers poll with growing sleeps; a lock hands over at once.
        self._one_writer: AbstractContextManager[Any] = (
            threading.Lock() if on_sqlite else nullcontext()
        )
        try:
            with self.writing() as db:
                migrate(db)
        except BaseException:
            self.close()
            raise

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.connect() as db:
                yield db
        except sa.exc.TimeoutError:
            raise StoreError("the database has no free connection") from None
        except sa.exc.DBAPIError as error:
            # The first line names the cause; the driver's later ones can quote a row.
            cause = str(error.orig).partition("\n")[0]
            raise StoreError(f"the database cannot be used: {cause}") from None

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """One transaction, committed when the block ends without an error."""
        with self._one_writer, self.reading() as db, db.begin():
            if db.dialect.name == "sqlite":
                # Take the write lock first: a reader that asks for it later fails without waiting.
                db.exec_driver_sql("BEGIN IMMEDIATE")
            yield db

    @contextmanager
    def snapshot(self) -> Iterator[sa.Connection]:
        """Every query sees the same moment, and no writer waits."""
        with self.reading() as db:
            on_sqlite = db.dialect.name == "sqlite"
            db.exec_driver_sql(
                "BEGIN" if on_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
            )
            yield db

    def empty_log(self) -> None:
        """SQLite's write-ahead log holds old pages until it is written over."""
        with self.reading() as db:
            if db.dialect.name == "sqlite":
                db.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._engine.dispose()


def _url(settings: Settings) -> sa.URL:
    if settings.database_url is None:
        path = home() / "moderation.db"
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(mode=0o600)
        except OSError as error:
            raise ConfigError(f"the data folder {home()}: {error.strerror}") from None
        return sa.URL.create("sqlite", database=str(path))
    try:
        url = sa.make_url(settings.database_url.get_secret_value())
    except (sa.exc.ArgumentError, ValueError):
        raise ConfigError(_URL_FORMS) from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url.set(drivername="sqlite")
    raise ConfigError(_URL_FORMS)


def _postgresql_engine(url: sa.URL) -> sa.Engine:
    url = url.set(query={"connect_timeout": "10", **url.query})
    return sa.create_engine(url, hide_parameters=True, pool_pre_ping=True)


def _sqlite_engine(url: sa.URL) -> sa.Engine:
    engine = sa.create_engine(
        url, hide_parameters=True, connect_args={"timeout": _WAIT_SECONDS, "isolation_level": None}
    )

    @sa.event.listens_for(engine, "connect")
    def configure(db: sqlite3.Connection, _: object) -> None:
        _use_write_ahead_log(db)
        # In WAL mode only FULL keeps an answered commit through a power cut.
        db.executescript("PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON")
        # Or an erased text would stay readable in the file's free space.
        db.execute("PRAGMA secure_delete = ON")

    return engine


def _use_write_ahead_log(db: sqlite3.Connection) -> None:
    try:
        db.execute("PRAGMA journal_mode = WAL")
    except sqlite3.OperationalError as error:
        # The switch does not wait for a lock. Whoever holds it is making the same switch, and the
        # mode belongs to the file.
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
