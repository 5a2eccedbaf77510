"""`init`, `--version`, and saying which configuration is in use."""

import re
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from moderation.detect.bundle.manifest import FORMAT
from moderation.domain.policy import Policy
from moderation.domain.saved_policy import Source
from moderation.service.policy.live import LivePolicy
from moderation.settings import Settings, load_settings
from moderation.store.database import Database
from moderation.store.migrate import schema_of
from moderation.web.app import create_app
from tests.support.acts import sign_in_as_admin

ON_SQLITE = pytest.mark.parametrize("settings", ["sqlite"], indirect=True)


def test_init_writes_a_file_that_sets_nothing_and_whose_examples_work(run, home, moderator):
    path = home / "moderation.toml"
    assert run("init") == f"Wrote {path}\n"
    assert load_settings().model_dump() == Settings().model_dump()
    path.write_text(edited := re.sub(r"(?m)^#(?! )", "", path.read_text()))
    settings = load_settings()
    moderator.vet(settings.policy)
    assert (settings.retention_days, list(settings.policy.communities)) == (90, ["games"])
    assert "exists" in run("init", status=2)
    assert path.read_text() == edited


def test_init_says_how_to_use_a_file_that_would_not_be_found(run):
    assert "MODERATION_CONFIG" in run("init", "elsewhere.toml")
    assert "MODERATION_CONFIG" not in run("init", "moderation.toml")


@ON_SQLITE
def test_the_doctor_and_the_policy_page_name_the_files(run, home, settings, database, moderator):
    assert "`moderation init`" in run("doctor")
    run("init")
    assert f"Configuration: {home / 'moderation.toml'}\nData folder: {home}\n" in run("doctor")
    Path("moderation.toml").write_text("[policy.thresholds.politics]\noptional = true")
    with TestClient(create_app(settings, database, moderator), "https://testserver") as client:
        sign_in_as_admin(client, database)
        page = client.get("/console/policy").text
    for shown in (run("doctor"), page):
        assert str(Path("moderation.toml").absolute()) in shown
        assert f"{home / 'moderation.toml'}" in shown
    assert "does not assess politics" in page


@ON_SQLITE
def test_the_version_names_the_formats(run, database):
    with database.reading() as db:
        formats = f"(database {schema_of(db)}, bundle format {FORMAT})"
    assert run("--version") == f"{version('moderation')} {formats}\n"


def test_a_misspelt_category_stops_a_command(run):
    Path("moderation.toml").write_text("[policy.thresholds]\nprofanty = { review = 0.9 }")
    assert "thresholds.profanty: no such category" in run("check", "hello", status=2)


def test_init_starts_from_the_policy_that_the_console_has_saved(run, moderator):
    with closing(Database(Settings())) as database:
        own = Policy(denied_phrases=["moon bet"])
        LivePolicy(moderator, database).replace(lambda _: (own, None), Source.CONSOLE, "ann")
    assert "replaces" in run("init", "games.toml", "--preset", "games")
    run("init")
    assert load_settings().policy.denied_phrases == ("moon bet",)
