import stat
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from moderation.domain.errors import ConfigError, StoreError
from moderation.settings import Settings
from moderation.store.database import Database
from moderation.store.schema import UtcDateTime, metadata
from tests.support.servers import free_port


def test_migrations_make_the_declared_schema(database):
    with database.reading() as db:
        assert compare_metadata(MigrationContext.configure(db), metadata) == []


@pytest.mark.parametrize("settings", ["postgresql"], indirect=True)
def test_the_last_time_is_read_back_whatever_the_servers_zone(database):
    last = datetime.max.replace(tzinfo=UTC)
    with database.reading() as db:
        assert db.scalar(sa.select(sa.literal(last, UtcDateTime))) == last


def test_several_can_open_a_new_database_at_once(settings):
    with ThreadPoolExecutor(4) as pool:
        opened = list(pool.map(Database, [settings] * 4))
    for database in opened:
        with database.reading() as db:
            assert len(db.execute(sa.text("SELECT * FROM alembic_version")).all()) == 1
        database.close()


def test_a_newer_database_is_refused(settings, database):
    with database.writing() as db:
        db.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(StoreError, match=r"schema 9999.*upgrade moderation"):
        Database(settings)


def test_a_failed_transaction_leaves_nothing(database):
    def write_then_fail():
        with database.writing() as db:
            db.execute(sa.text("DELETE FROM alembic_version"))
            db.execute(sa.text("SELECT * FROM no_such_table"))

    with pytest.raises(StoreError):
        write_then_fail()
    with database.reading() as db:
        assert db.scalar(sa.text("SELECT count(*) FROM alembic_version")) == 1


def test_the_embedded_database_is_private(home):
    Database(Settings()).close()
    assert stat.S_IMODE((home / "moderation.db").stat().st_mode) == 0o600


@pytest.mark.parametrize("url", ["mysql://127.0.0.1/x", "sqlite://", "moderation.db"])
def test_an_unusable_address_is_refused(url):
    with pytest.raises(ConfigError, match="sqlite:///FILE or postgresql://"):
        Database(Settings(database_url=url))


def test_an_absent_server_is_reported_without_the_password():
    with pytest.raises(StoreError, match="refused") as refusal:
        Database(Settings(database_url=f"postgres://me:hunter2@127.0.0.1:{free_port()}/x"))
    assert "hunter2" not in str(refusal.value)
