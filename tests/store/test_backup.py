import stat
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from moderation.service.accounts import access
from moderation.settings import Settings
from moderation.store import schema
from moderation.store.database import Database
from tests.support import servers
from tests.support.acts import ANYWHERE, decide, drain, read, reviewer, send
from tests.support.programs import programs
from tests.support.samples import CHINESE_INSULT, HARMLESS, INSULT


def use(database, moderator):
    ids = send(database, INSULT, CHINESE_INSULT, HARMLESS, author="ann", community="games")
    drain(database, moderator)
    decide(reviewer(database, f"mo {ids[0]}", communities=("games",)), database, ids[0], "remove")
    return send(database, "still waiting")[0]


def contents(database):
    with database.reading() as db:
        return {
            name: sorted(map(repr, db.execute(table.select())))
            for name, table in schema.metadata.tables.items()
        }


def works_on(url, wanted, waiting, moderator):
    with closing(Database(Settings(database_url=url))) as restored:
        assert contents(restored) == wanted
        use(restored, moderator)
        return read(restored, waiting).status == "judged"


@pytest.mark.parametrize("target", ["sqlite", "postgresql"])
def test_a_backup_restores_whole(settings, database, target, postgresql, lenient, run, monkeypatch):
    waiting = use(database, lenient)
    if settings.database_url:
        monkeypatch.setenv("MODERATION_DATABASE_URL", settings.database_url.get_secret_value())
    assert run("backup", "saved 1?.db") == "Saved 4 posts.\n"
    saved = Path("saved 1?.db")
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600
    content = saved.read_bytes()
    url = "sqlite:///new.db" if target == "sqlite" else servers.new_database(postgresql)
    monkeypatch.setenv("MODERATION_DATABASE_URL", url)
    assert run("restore", saved.name) == "Restored 4 posts.\n"
    assert (saved.read_bytes(), list(Path().glob("saved*"))) == (content, [saved])
    assert works_on(url, contents(database), waiting, lenient)


@pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
def test_the_embedded_file_moves_to_postgresql(
    database, postgresql, lenient, home, run, monkeypatch
):
    waiting, url = use(database, lenient), servers.new_database(postgresql)
    monkeypatch.setenv("MODERATION_DATABASE_URL", url)
    run("restore", str(home / "moderation.db"))
    assert works_on(url, contents(database), waiting, lenient)


@pytest.mark.parametrize("settings", ["postgresql"], indirect=True)
def test_postgresqls_own_tools_work_too(settings, database, postgresql, lenient):
    waiting, url = use(database, lenient), servers.new_database(postgresql)
    source = settings.database_url.get_secret_value()
    subprocess.run([programs() / "pg_dump", "--format=custom", "--file=dump", source], check=True)
    subprocess.run([programs() / "pg_restore", f"--dbname={url}", "dump"], check=True)
    assert works_on(url, contents(database), waiting, lenient)


@pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
def test_nothing_is_written_over(database, run):
    access.create_key(database, "bot", ANYWHERE)
    run("backup", "saved.db")
    Path("notes.txt").write_text("no database at all " * 20)
    before = contents(database)
    assert "exists" in run("backup", "saved.db", status=2)
    assert "No such file" in run("backup", "nowhere/saved.db", status=2)
    assert "has been used" in run("restore", "saved.db", status=2)
    for name in ("notes.txt", "missing.db"):
        assert f"{name} cannot be read as a backup" in run("restore", name, status=2)
    assert contents(database) == before
