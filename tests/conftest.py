import os
import sys
from contextlib import closing

import pytest
from hypothesis import settings as hypothesis_settings

from moderation import Moderator
from moderation.cli.main import main
from moderation.settings import Settings
from moderation.store.database import Database
from tests.support import servers
from tests.support.samples import NEVER_BLOCK

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _without_the_developers_settings():
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("MODERATION_")]:
            patch.delenv(name)
        yield


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MODERATION_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def moderator():
    return Moderator(Settings())


@pytest.fixture(scope="session")
def lenient(moderator):
    return moderator.under(NEVER_BLOCK)


@pytest.fixture(scope="session")
def postgresql():
    with servers.postgresql() as url:
        yield url


@pytest.fixture(params=["sqlite", "postgresql"])
def settings(request):
    if request.param == "sqlite":
        return Settings()
    return Settings(database_url=servers.new_database(request.getfixturevalue("postgresql")))


@pytest.fixture
def database(settings):
    with closing(Database(settings)) as opened:
        yield opened


@pytest.fixture
def run(monkeypatch, capfd):
    def command(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["moderation", *arguments])
        with pytest.raises(SystemExit) as ended:
            main()
        sys.stdout.flush()
        printed = capfd.readouterr()
        assert ended.value.code == status, printed.err
        return printed.err if status == 2 else printed.out

    return command
