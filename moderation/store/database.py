"""Connections and transactions, on SQLite or PostgreSQL."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from datetime import UTC, datetime
from enum import Enum, auto
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from moderation.domain.errors import ConfigError, StoreError
from moderation.settings import Settings, home
from moderation.store import upgrade_copies
from moderation.store.migrate import latest_schema, migrate, schema_of

Transaction = sa.Connection  # for the layers above, which only pass it on
_WAIT_SECONDS = 30
_CHECKPOINT_SECONDS = 0.05
_URL_FORMS = "database_url should be sqlite:///FILE or postgresql://USER:PASSWORD@HOST/NAME"


class Opening(Enum):
    UPGRADING = auto()  # creates or upgrades the tables; the others change nothing
    CURRENT = auto()  # only if it has this release's schema
    AS_IT_IS = auto()  # with an older schema too, or with no tables


class NoDatabaseError(StoreError):
    def __init__(self, address: str) -> None:
        super().__init__(
            f"there is no database at {address}: correct MODERATION_HOME or "
            "MODERATION_DATABASE_URL, or run `moderation serve` to make one"
        )
        self.address = address


class Database:
    """Its pool does not survive a fork."""

    def __init__(self, settings: Settings, opening: Opening = Opening.UPGRADING) -> None:
        url, upgrading = _url(settings), opening is Opening.UPGRADING
        self.file = Path(str(url.database)) if url.get_backend_name() == "sqlite" else None
        self.address = str(self.file or url.set(drivername="postgresql", query={}))  # no password
        if self.file and not self.file.exists():
            if not upgrading:
                raise NoDatabaseError(self.address)
            _create(self.file, with_folder=settings.database_url is None)
        self.rewritten_at: datetime | None = None  # by this process
        self._engine = _sqlite_engine(url, upgrading) if self.file else _postgresql_engine(url)
        # SQLite's waiting writers poll with growing sleeps; a lock hands over at once.
        self._one_writer: AbstractContextManager[Any] = (
            threading.Lock() if self.file else nullcontext()
        )
        try:
            with self.writing() if upgrading else self.reading() as db:
                if upgrading:
                    migrate(db, first=self._save_copy)
                self.schema = schema_of(db)
            if upgrading:
                self.expire_copies()
            elif opening is Opening.CURRENT:
                self._require_latest_schema()
        except BaseException:
            self.close()
            raise

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """Each query stands alone. One whose rows are fetched in parts needs `snapshot`."""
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
        with self._one_writer, self.reading() as db, _transaction(db):
            yield db

    @contextmanager
    def writing_unsynced(self) -> Iterator[sa.Connection]:
        """On SQLite it does not wait for the disk, so a power cut may undo it. A crash cannot."""
        with self._one_writer, self.reading() as db, _unsynced(db), _transaction(db):
            yield db

    @contextmanager
    def snapshot(self) -> Iterator[sa.Connection]:
        """Every query sees the same moment, and no writer waits."""
        with self.reading() as db:
            on_sqlite = db.dialect.name == "sqlite"
            db.exec_driver_sql("BEGIN" if on_sqlite else "BEGIN ISOLATION LEVEL REPEATABLE READ")
            yield db

    def empty_log(self) -> bool:
        """SQLite's write-ahead log holds old pages, and keeps them while a reader needs them.

        Returns whether it is empty now. Writers wait for a moment at most.
        """
        try:
            with closing(sqlite3.connect(str(self.file), timeout=_CHECKPOINT_SECONDS)) as db:
                db.execute("PRAGMA wal_checkpoint(PASSIVE)").close()  # the bulk, with no lock
                with self._one_writer:
                    [(busy, *_)] = db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        except sqlite3.Error as error:
            raise StoreError(f"the database cannot be used: {error}") from None
        return not busy

    def rewrite(self) -> None:
        """SQLite's file, with nothing in it but its rows. Writers wait until it is done."""
        self.rewritten_at = datetime.now(UTC)
        with self._one_writer, self.reading() as db:
            db.exec_driver_sql("VACUUM")

    def expire_copies(self) -> None:
        if self.file:
            upgrade_copies.delete(self.file, upgrade_copies.KEPT_DAYS)

    def require_tables(self) -> None:
        if self.schema is None:
            raise NoDatabaseError(self.address)

    def close(self) -> None:
        self._engine.dispose()

    def _save_copy(self, schema: str) -> None:
        if self.file:
            upgrade_copies.save(self.file, schema)

    def _require_latest_schema(self) -> None:
        self.require_tables()
        if self.schema != latest_schema():
            raise StoreError(
                f"the database has the older schema {self.schema}, and this command upgrades "
                "nothing: stop the service and run `moderation migrate`"
            )


def _create(file: Path, with_folder: bool) -> None:
    try:
        if with_folder:
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        file.touch(mode=0o600)
    except OSError as error:
        raise ConfigError(f"the data folder {file.parent}: {error.strerror}") from None


@contextmanager
def _transaction(db: sa.Connection) -> Iterator[None]:
    with db.begin():
        # SQLite's write lock is taken first: a reader that asks for it later fails without waiting.
        db.exec_driver_sql("BEGIN IMMEDIATE" if db.dialect.name == "sqlite" else "BEGIN")
        yield


@contextmanager
def _unsynced(db: sa.Connection) -> Iterator[None]:
    driver = db.connection.driver_connection
    if not isinstance(driver, sqlite3.Connection):
        yield
        return
    driver.execute("PRAGMA synchronous = NORMAL")
    try:
        yield
    finally:
        driver.rollback()  # of a commit that failed, or the setting could not be put back
        driver.execute("PRAGMA synchronous = FULL")


def _url(settings: Settings) -> sa.URL:
    if settings.database_url is None:
        return sa.URL.create("sqlite", database=str(home() / "moderation.db"))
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
    # We begin transactions ourselves. Otherwise each read would end in a rollback, at which the
    # driver drops its prepared statements.
    engine = sa.create_engine(
        url, hide_parameters=True, pool_pre_ping=True, isolation_level="AUTOCOMMIT"
    )
    # In another zone, a time near the year 1 or 9999 cannot be read back. PgBouncer carries this
    # setting from one transaction to the next, where it may refuse it as a start-up option.
    sa.event.listen(engine, "connect", lambda db, _: db.execute("SET TIME ZONE 'UTC'"))
    return engine


def _sqlite_engine(url: sa.URL, upgrading: bool) -> sa.Engine:
    engine = sa.create_engine(
        url,
        hide_parameters=True,
        pool_use_lifo=True,  # a connection forgets all its pages whenever another one writes
        connect_args={"timeout": _WAIT_SECONDS, "isolation_level": None},
    )

    @sa.event.listens_for(engine, "connect")
    def configure(db: sqlite3.Connection, _: object) -> None:
        if upgrading:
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
