"""Clear erased texts out of SQLite's files, where they can outlast their rows in three places.

They are in the copy from before an upgrade, and in the write-ahead log. And although SQLite zeroes
what is deleted, it leaves a stale copy behind when it moves a row between pages, which only
rewriting the file removes. The file's `user_version` counts the erasures since it was rewritten.
"""

import shutil
import time
from datetime import UTC, datetime

import sqlalchemy as sa

from moderation.store import upgrade_copies
from moderation.store.database import Database
from moderation.store.schema import revisions

# Writers wait while the file is rewritten, so a larger one is left for a lull.
MOST_REWRITTEN_BYTES = 100_000_000
# A hundredth of what a disk rewrites, so that a post is unlikely to arrive before it is done.
_BYTES_A_QUIET_SECOND = 1_000_000
_COPIES = 3  # a rewrite makes two, and posts need room too
_WAIT_SECONDS = 30  # for a backup to finish
_RETRY_SECONDS = 0.1
_IN_POSTGRESQL = (
    "PostgreSQL keeps the old rows until its vacuum reuses their space, "
    "and in its write-ahead log and any replicas"
)
_IN_USE = (
    "a backup or another reader still holds the texts in the database's files; "
    "`moderation serve` clears them within a minute of its end, or you can erase again"
)
_FRAGMENTS = (
    "the database is too large to rewrite without holding posts up, so its unused space may hold "
    "stale copies of a few texts; `moderation serve` clears them in a lull, and "
    "`moderation compact` at once"
)


def note_erasure(db: sa.Connection) -> None:
    if db.dialect.name == "sqlite":
        db.exec_driver_sql(f"PRAGMA user_version = {_erasures(db) + 1}")


def delete_copies(database: Database) -> list[str]:
    """Call it before an erasure, which no copy may outlive. Returns what is left, in sentences."""
    left = upgrade_copies.delete(database.file) if database.file else []
    return [f"{copy} holds the texts and cannot be deleted" for copy in left]


def scrub(
    database: Database, wait_seconds: float | None = None, *, at_any_size: bool = False
) -> list[str]:
    """Returns where erased texts may be left, in sentences. It waits for readers to finish."""
    if not database.file:
        return [_IN_POSTGRESQL]
    with database.reading() as db:
        if not ((seen := _erasures(db)) or at_any_size):
            return []
    deadline = time.monotonic() + (wait_seconds or _WAIT_SECONDS)
    if not _empty_log(database, deadline):
        return [_IN_USE]
    if database.file.stat().st_size > MOST_REWRITTEN_BYTES and not at_any_size:
        return [_FRAGMENTS]
    database.rewrite()
    if not _empty_log(database, deadline + 1):
        return [_IN_USE]
    with database.writing() as db:
        if _erasures(db) == seen:
            db.exec_driver_sql("PRAGMA user_version = 0")
    return []


def is_lull(database: Database) -> bool:
    """Whether SQLite's file has erasures to finish, and both the quiet and the room for that."""
    if not (file := database.file):
        return False
    with database.reading() as db:
        last_post = db.scalar(
            sa.select(revisions.c.received_at).order_by(revisions.c.id.desc()).limit(1)
        )
        if not (last_post and _erasures(db)):
            return False
    # Retention erases all night, and must not have the file rewritten each time.
    quiet = datetime.now(UTC) - max(last_post, database.rewritten_at or last_post)
    room = shutil.disk_usage(file).free / _COPIES
    return file.stat().st_size < min(quiet.total_seconds() * _BYTES_A_QUIET_SECOND, room)


def _erasures(db: sa.Connection) -> int:
    return int(db.exec_driver_sql("PRAGMA user_version").scalar_one())


def _empty_log(database: Database, deadline: float) -> bool:
    while not database.empty_log():
        if time.monotonic() > deadline:
            return False
        time.sleep(_RETRY_SECONDS)
    return True
