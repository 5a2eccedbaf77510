"""What the last release stored and named still works.

That release's own code wrote the files beside this one: a database of schema 0005, its sample
configuration with some lines changed, a keyword bundle, and what it adapted from that bundle.
`answers.json` holds what it then answered, and `names.json` what it offered.
"""

import json
import pkgutil
import sqlite3
from contextlib import closing
from pathlib import Path

import moderation.migrations
import pytest
import sqlalchemy as sa
import typer.main
from alembic import command
from alembic.config import Config
from fastapi.testclient import TestClient

from moderation import Moderator
from moderation.cli.main import app as commands
from moderation.detect.resolved import NEVER
from moderation.service.reports.dashboard import dashboard
from moderation.settings import Settings, load_settings
from moderation.store.database import Database
from moderation.web.app import create_app
from tests.support.servers import judged

HERE = Path(__file__).parent
ANSWERS, NAMES = (json.loads((HERE / f"{n}.json").read_text("utf-8")) for n in ("answers", "names"))


@pytest.fixture
def configured(monkeypatch):
    monkeypatch.setenv("MODERATION_CONFIG", str(HERE / "moderation.toml"))
    monkeypatch.setenv("MODERATION_MODEL", str(HERE / "format-2"))
    return load_settings()


@pytest.fixture
def upgraded(settings):
    with closing(sqlite3.connect("released.db")) as file:
        file.executescript((HERE / "database.sql").read_text("utf-8"))
    if settings.database_url:
        copy_to_postgresql(settings.database_url.get_secret_value())
    with closing(
        Database(Settings(database_url=settings.database_url or "sqlite:///released.db"))
    ) as opened:
        yield opened


def copy_to_postgresql(url):
    source = sa.create_engine("sqlite:///released.db", poolclass=sa.NullPool)
    target = sa.create_engine(
        sa.make_url(url).set(drivername="postgresql+psycopg"), poolclass=sa.NullPool
    )
    with source.connect() as reading, target.begin() as writing:
        config = Config(attributes={"connection": writing})
        config.set_main_option("script_location", moderation.migrations.__path__[0])
        command.upgrade(config, "0005")
        writing.exec_driver_sql("SET LOCAL TIME ZONE 'UTC'")
        old, new = sa.MetaData(), sa.MetaData()
        old.reflect(reading)
        new.reflect(writing, only=lambda name, _: name != "alembic_version")
        for table in new.sorted_tables:
            for row in reading.execute(old.tables[table.name].select()).mappings():
                writing.execute(
                    table.insert().values({k: v for k, v in row.items() if v is not None})
                )
            if (column := table.autoincrement_column) is not None:
                sequence = sa.func.pg_get_serial_sequence(table.name, column.name)
                writing.execute(sa.select(sa.func.setval(sequence, sa.func.max(column))))


def trimmed(new, like):
    """Without the keys that have been added since."""
    if isinstance(new, dict) and isinstance(like, dict):
        return {key: trimmed(new[key], like[key]) for key in like}
    if isinstance(new, list) and isinstance(like, list) and len(new) == len(like):
        return list(map(trimmed, new, like))
    return new


def test_its_database_gives_the_same_answers_and_goes_on_working(upgraded, configured):
    app = create_app(configured, upgraded, Moderator(configured))
    with TestClient(app, headers={"Authorization": "Bearer mod_old"}) as client:
        for post_id, answer in ANSWERS["posts"].items():
            timeless = {key: value for key, value in answer.items() if key != "standing"}
            assert trimmed(client.get(f"/v1/posts/{post_id}").json(), timeless) == timeless
        board = dashboard(upgraded, None, 36_500)
        assert sum(map(sum, board.by_day.values())) == len(ANSWERS["posts"])
        assert board.by_category == {"abuse": 5, "denied-phrase": 1, "near-copy": 1}

        again = {"text": "her will is silly", "community": "games"}
        verdict = judged(client, client.post("/v1/posts", json=again).json()["id"])["verdict"]
        promoted = ANSWERS["bundles"]["format-3"]["version"]
        assert (verdict["precedent"], verdict["model_version"]) == ("approved", promoted)
        claimed = [client.post("/v1/cases/claim").status_code for _ in range(5)]
        assert claimed == [200, 200, 200, 200, 204]


def test_its_configuration_means_the_same(configured, moderator):
    moderator.vet(configured.policy)
    under = moderator.under(configured.policy)
    places = [("", ""), ("games", ""), ("games", "kids")]
    levels = [under.resolved(*place).levels["profanity"] for place in places]
    assert levels == [(0.5, NEVER), (NEVER, NEVER), (0.3, 0.8)]
    assert under.resolved().local.exempt == {"announcer", "1042"}


@pytest.mark.parametrize("name", ANSWERS["bundles"])
def test_its_bundles_keep_their_versions_and_scores(name):
    moderator, known = Moderator(Settings(model=HERE / name)), ANSWERS["bundles"][name]
    assert moderator.model_version == known["version"]
    for verdict, scores in zip(
        moderator.check(known["scores"]), known["scores"].values(), strict=True
    ):
        assert verdict.scores == pytest.approx(scores, abs=2e-5)


def test_its_commands_and_options_are_all_there():
    def offered(group, path):
        yield from (" ".join([*path, option]) for each in group.params for option in each.opts)
        for name, inner in getattr(group, "commands", {}).items():
            yield " ".join([*path, name])
            yield from offered(inner, [*path, name])

    assert set(NAMES["commands"]) <= set(offered(typer.main.get_command(commands), []))


def test_its_settings_are_all_there():
    schema = Settings.model_json_schema()

    def keys(node, prefix):
        node = schema["$defs"][node["$ref"].rpartition("/")[2]] if "$ref" in node else node
        for key, inner in node.get("properties", {}).items():
            yield prefix + key
            yield from keys(inner, f"{prefix}{key}.")
        tables = (node.get("additionalProperties"), *node.get("patternProperties", {}).values())
        for inner in (*tables, node.get("items"), *node.get("anyOf", [])):
            if isinstance(inner, dict):
                yield from keys(inner, prefix)

    assert set(NAMES["settings"]) <= set(keys(schema, ""))


@pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
def test_its_routes_and_imports_are_all_there(settings, database, moderator):
    paths = create_app(settings, database, moderator).openapi()["paths"]
    assert set(NAMES["routes"]) <= {f"{verb} {path}" for path in paths for verb in paths[path]}
    assert all(map(pkgutil.resolve_name, NAMES["imports"]))
