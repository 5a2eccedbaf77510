"""The copies of a SQLite file that are kept beside it, so that an upgrade can be taken back."""

import glob
import logging
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from moderation.domain.errors import StoreError

KEPT_DAYS = 14

logger = logging.getLogger(__name__)


def save(file: Path, schema: str) -> None:
    """The caller holds the write lock, so the copy is the very state that it will upgrade."""
    copy = file.with_name(f"{file.name}.schema-{schema}")
    part = copy.with_name(f"{copy.name}.part")
    try:
        part.unlink(missing_ok=True)
        copy_file(file, part)
        part.replace(copy)
    except (OSError, sqlite3.Error) as error:
        part.unlink(missing_ok=True)
        cause = getattr(error, "strerror", error)
        raise StoreError(
            f"the database was not upgraded, since its copy {copy} cannot be saved: {cause}"
        ) from None
    logger.warning("upgrading the database; %s keeps it as it was for %d days", copy, KEPT_DAYS)


def copy_file(file: Path, copy: Path) -> None:
    """One moment of it, without its free pages, as a single private file. No writer waits."""
    copy.touch(mode=0o600)
    with closing(sqlite3.connect(file)) as source:
        source.execute("VACUUM INTO ?", [str(copy.absolute())])


def delete(file: Path, older_than_days: float | None = None) -> list[Path]:
    """Returns those that could not be deleted."""
    left = []
    for copy in file.parent.glob(f"{glob.escape(file.name)}.schema-*"):
        try:
            days = (time.time() - copy.stat().st_mtime) / 86_400
            if older_than_days is None or days > older_than_days:
                copy.unlink()
        except FileNotFoundError:
            pass
        except OSError:
            left.append(copy)
    return left
