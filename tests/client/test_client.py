"""The client against a real service, and each example of its how-to as it is printed."""

import asyncio
import re
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path
from types import ModuleType, SimpleNamespace

import django.conf
import pytest
from aiogram import Bot, Dispatcher
from aiogram.client.session.aiohttp import AiohttpSession
from aiogram.client.telegram import TelegramAPIServer
from fastapi.testclient import TestClient

from moderation.client import AsyncClient, Client, ServiceError
from moderation.domain.errors import ConfigError
from moderation.domain.policy import Policy
from moderation.domain.verdicts import Action
from moderation.settings import Settings
from moderation.web.app import create_app
from tests.support import acts
from tests.support.platforms import BAD, FINE
from tests.support.platforms.telegram import Telegram
from tests.support.servers import eventually, free_port
from tests.support.stand_in import listening, stand_in

HOW_TO = Path(__file__).parents[2] / "docs/how-to/python-client.md"
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


@pytest.fixture
def settings():
    return Settings()


@pytest.fixture
def service(settings, database, moderator, monkeypatch):
    """Its address, and a key."""
    monkeypatch.setattr("moderation.web.waiting.WAIT_SECONDS", 60)
    port, key = free_port(), acts.bearer(database, "platform")["Authorization"].split()[1]
    strict = moderator.under(Policy(denied_phrases=[BAD]))
    with listening(create_app(settings, database, strict), port):
        yield f"http://127.0.0.1:{port}", key


@pytest.fixture
def example(monkeypatch):
    def run(heading, url, key):
        monkeypatch.setenv("MODERATION_URL", url)
        monkeypatch.setenv("MODERATION_KEY", key)
        section = HOW_TO.read_text("utf-8").partition(f"\n## {heading}\n")[2]
        module = ModuleType("example")
        exec(re.search(r"```python\n(.*?)```", section, re.DOTALL)[1], vars(module))
        return module

    return run


@pytest.fixture(params=["up", "down"])
def maybe(request):
    """A service, or the address of one that is down, and whether it is up."""
    if request.param == "up":
        return request.getfixturevalue("service"), True
    return (f"http://127.0.0.1:{free_port()}", "a key"), False


def test_every_method_gives_the_domains_own_values(service, database):
    with Client(*service) as client:
        place = {"community": "games", "channel": 3}
        sent = {"author": 7, "metadata": {"a": [1]}, "sent_at": datetime(2026, 1, 1, tzinfo=UTC)}
        receipt = client.submit(f"{BAD} \ud800", wait=True, external_id=41, **place, **sent)
        assert (receipt.verdict.action, receipt.standing.strikes) == (Action.BLOCK, 1)
        post = client.find(41, **place)
        assert post == client.get(receipt.id) == acts.read(database, receipt.id)
        assert (post.metadata, post.sent_at) == (sent["metadata"], sent["sent_at"])
        assert [each.verdict for each in client.events().events] == [receipt.verdict]
        assert client.events(client.events().next).events == []
        assert client.report(post.id, reporter=8) == client.appeal(post.id, reason="a joke")
        assert [each.flagged for each in client.check([BAD, FINE], author=7)] == [True, False]
        assert client.submit(FINE).verdict is None
        with pytest.raises(ServiceError, match="no post has this id") as refused:
            client.get("nothing")
        assert refused.value.status == 404


@pytest.mark.parametrize("blocking", [True, False])
def test_a_retry_is_the_same_post_and_a_long_pause_is_not_sat_out(blocking):
    async def awaited():
        async with AsyncClient(server.url, "key") as client:
            return await client.submit(FINE)

    def submit():
        with Client(server.url, "key") as client:
            return client.submit(FINE) if blocking else asyncio.run(awaited())

    with stand_in({"/v1/posts": (202, {"id": "1"})}) as server:
        server.once["/v1/posts"] += [(503, "from a proxy"), (429, {}, {"Retry-After": "0"})]
        assert submit().id == "1"
        assert len({call.raw for call in server.received("/v1/posts", 3)}) == 1
        assert {"external_id", "sent_at"} < server.calls[0].body.keys()
        server.once["/v1/posts"].append((429, {"detail": "too fast"}, {"Retry-After": "50"}))
        with pytest.raises(ServiceError, match="too fast"):
            submit()


@pytest.mark.parametrize(
    ("url", "key", "cause"),
    [("127.0.0.1:8000", "a", "url"), ("", "a", "url"), ("http://127.0.0.1", "", "key")],
)
def test_a_wrong_setting_does_not_pass_for_an_outage(url, key, cause):
    with pytest.raises(ConfigError, match=f"^{cause}"):
        Client(url, key)


def test_what_is_sent_is_compact_and_safe_to_retry():
    with stand_in({"/v1/posts": (202, {"id": "1"})}) as server, Client(server.url, "a\n") as client:
        client.submit("你好 \\\ud800", external_id="")
    [call] = server.calls
    assert (call.body["text"], call.headers["Authorization"]) == ("你好 \\\ud800", "Bearer a")
    assert "你好".encode() in call.raw
    assert call.body["external_id"]


def test_every_retry_is_made_and_no_pause_outlasts_the_timeout(monkeypatch):
    pauses = []
    monkeypatch.setattr("moderation.client.clients.time", SimpleNamespace(sleep=pauses.append))
    client = Client(f"http://127.0.0.1:{free_port()}", "a", timeout=0.5, retries=5)
    with client, pytest.raises(ServiceError):
        client.submit(FINE)
    assert pauses == [0.1, 0.2, 0.4, 0.5, 0.5]


def test_importing_it_loads_no_model():
    heavy = "{'onnxruntime', 'numpy', 'sqlalchemy', 'fastapi'}"
    code = f"import sys, moderation.client; print({heavy} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_flask_example(example, maybe):
    service, up = maybe
    site = example("Flask", *service)
    with site.moderation:
        for text in (FINE, BAD):
            site.app.test_client().post("/comments", data={"text": text, "user": "ann"})
    assert site.comments == ([FINE] if up else [FINE, BAD])


@pytest.fixture
def _django():
    if not django.conf.settings.configured:
        django.conf.settings.configure(USE_I18N=False)
        django.setup()


@pytest.mark.usefixtures("_django")
def test_the_django_example(example, maybe):
    (service, up), ann = maybe, SimpleNamespace(pk=7, username="ann")
    site = example("Django", *service)
    with site.moderation:
        forms = [site.CommentForm({"text": text}, user=ann) for text in (FINE, BAD, BAD, BAD, FINE)]
        said = [" ".join(form.errors.get("text", ())) for form in forms]
    blocked, muted = "This comment breaks our rules.", "You cannot comment for a while."
    assert said == (["", blocked, blocked, muted, muted] if up else [""] * 5)


def test_the_fastapi_example(example, maybe):
    service, up = maybe
    site = example("FastAPI", *service)
    with TestClient(site.app) as browser:
        for text in (FINE, BAD):
            browser.put("/comments/1", json={"text": text, "user": "ann"})
    assert site.comments == {1: FINE if up else BAD}


@pytest.mark.parametrize(
    ("text", "outcome", "status"), [(FINE, "remove", 422), (BAD, "approve", 200)]
)
def test_the_fastapi_example_follows_the_moderator(
    example, service, database, text, outcome, status
):
    comment = {"text": text, "user": "ann"}
    with TestClient(example("FastAPI", *service).app) as browser, Client(*service) as client:
        browser.put("/comments/1", json=comment)
        acts.decide(acts.reviewer(database, "mo"), database, client.find(1).id, outcome)
        assert browser.put("/comments/1", json=comment).status_code == status


@pytest.mark.usefixtures("_django")
def test_no_example_publishes_what_the_service_refuses(example, service):
    site = example("Flask", *service)
    with site.moderation:
        site.app.test_client().post("/comments", data={"text": BAD + " " * 2**16, "user": "ann"})
    assert site.comments == []

    site = example("Django", service[0], "a revoked key")
    with site.moderation, pytest.raises(ServiceError):
        site.CommentForm({"text": BAD}, user=SimpleNamespace(pk=7, username="ann")).is_valid()

    site = example("FastAPI", *service)
    with TestClient(site.app, raise_server_exceptions=False) as browser:
        browser.put("/comments/1", json={"text": BAD + " " * 2**24, "user": "ann"})
    assert site.comments == {}


def test_the_bot_example(example, service, database):
    async def chat():
        dispatcher = Dispatcher()
        dispatcher.include_router(program.router)
        session = AiohttpSession(api=TelegramAPIServer.from_base(server.url))
        async with Bot("1:a", session) as bot, program.moderation:
            for number, text in enumerate((FINE, BAD, "good night"), start=1):
                await dispatcher.feed_raw_update(bot, telegram.event(number, text))
            last = await program.moderation.find(3, community="my-bot", channel=-(2**40))
            eventually(lambda: acts.read(database, last.id).verdict)
            cursor = await program.catch_up(bot, None)
            acts.decide(acts.reviewer(database, "mo"), database, last.id, "remove")
            await program.catch_up(bot, cursor)

    program, telegram = example("A bot", *service), Telegram()
    with stand_in(telegram.answers()) as server:
        kicked = {"ok": False, "error_code": 403, "description": "Forbidden: bot was kicked"}
        server.once[next(end for end in server.answers if "deleteMessage" in end)] = [(403, kicked)]
        asyncio.run(chat())
    assert [call.body["message_id"] for call in server.calls] == ["2", "3"]
