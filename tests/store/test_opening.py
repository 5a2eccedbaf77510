"""Only some commands create or upgrade a database, and an upgrade leaves a way back."""

import os
import sqlite3
import stat
import time
from contextlib import closing
from pathlib import Path

import pytest

from moderation.domain.errors import StoreError
from moderation.settings import Settings
from moderation.store import upgrade_copies
from moderation.store.database import Database, Opening
from moderation.store.migrate import latest_schema
from tests.support.acts import read
from tests.support.released import RELEASED, store_released

ONLY_READING = [
    ["export"],
    ["keys", "list"],
    ["users", "list"],
    ["model", "status"],
    ["backtest", "empty.toml"],
    ["erase", "ann"],
]


def in_file(path, query):
    with closing(sqlite3.connect(path)) as db:
        return db.execute(query).fetchall()


@pytest.mark.parametrize("command", [["backup", "saved.db"], *ONLY_READING])
def test_a_wrong_data_folder_is_named_and_nothing_is_made(command, run, home):
    Path("empty.toml").write_text("[policy]")
    assert f"there is no database at {home}" in run(*command, status=2)
    assert list(Path().iterdir()) == [Path("empty.toml")]


def test_reading_commands_leave_an_older_file_untouched(run, home):
    store_released(Settings())
    Path("empty.toml").write_text("[policy]")
    before = {file: file.read_bytes() for file in home.iterdir()}
    for command in ONLY_READING:
        assert "run `moderation migrate`" in run(*command, status=2)
    assert f"database: schema {RELEASED}" in run("doctor")
    assert run("backup", "saved.db") == "Saved 1 posts.\n"
    assert {file: file.read_bytes() for file in home.iterdir()} == before


def test_a_backup_keeps_its_sources_schema(settings, run, monkeypatch):
    store_released(settings)
    if settings.database_url:
        monkeypatch.setenv("MODERATION_DATABASE_URL", settings.database_url.get_secret_value())
    run("backup", "saved.db")
    with closing(Database(settings, Opening.AS_IT_IS)) as source:
        assert source.schema == RELEASED
    assert in_file("saved.db", "SELECT * FROM alembic_version") == [(RELEASED,)]
    assert in_file("saved.db", "PRAGMA journal_mode") == [("delete",)]
    assert in_file("saved.db", "SELECT name FROM keys WHERE communities IS NULL") == [("old",)]
    monkeypatch.setenv("MODERATION_DATABASE_URL", "sqlite:///new.db")
    run("restore", "saved.db")
    with closing(Database(Settings())) as restored:
        post = read(restored, "post-1")
    assert (post.text, post.received_at.isoformat()) == ("as it was", "2024-05-01T12:00:00+00:00")


def test_an_upgrade_first_saves_a_copy_which_expires(home):
    store_released(Settings())
    with closing(Database(Settings())) as database:
        assert database.schema == latest_schema()
    copy = home / f"moderation.db.schema-{RELEASED}"
    assert in_file(copy, "SELECT * FROM alembic_version") == [(RELEASED,)]
    assert in_file(copy, "SELECT text FROM revisions") == [("as it was",)]
    assert stat.S_IMODE(copy.stat().st_mode) == 0o600
    Database(Settings()).close()
    assert copy.exists()
    os.utime(copy, (0, time.time() - (upgrade_copies.KEPT_DAYS + 1) * 86_400))
    Database(Settings()).close()
    assert list(home.iterdir()) == [home / "moderation.db"]


def test_nothing_is_upgraded_if_the_copy_cannot_be_saved(home):
    store_released(Settings())
    (home / f"moderation.db.schema-{RELEASED}").mkdir()
    with pytest.raises(StoreError, match="not upgraded, since its copy"):
        Database(Settings())
    assert in_file(home / "moderation.db", "SELECT * FROM alembic_version") == [(RELEASED,)]
