"""Posts from a program of one's own: by signed webhook, or through the broker."""

import base64
import json
from contextlib import closing
from datetime import UTC, datetime
from functools import partial

import kombu
import pytest
import redis
from standardwebhooks import Webhook

from moderation.domain.errors import ConfigError, StoreError
from moderation.domain.posts import Submission
from moderation.domain.review.cases import Choice, Outcome
from moderation.service.review.actions import Review
from moderation.service.submit import limits
from moderation.service.submit.intake import Intake
from moderation.settings import Settings
from moderation.store.database import Database
from moderation.worker import inlet
from moderation.worker.connections import make_adapter
from moderation.worker.inlet import Inlet
from tests.support import acts, servers
from tests.support.attachments import encoded, pretend
from tests.support.samples import CHINESE_INSULT, HARMLESS, INSULT
from tests.support.stand_in import connected_as, deliveries, revisions, serving, stand_in, texts

NEW, OLD, WRONG = (f"whsec_{base64.b64encode(bytes([n]) * 24).decode()}" for n in range(3))


def post(client, secret, key, **fields):
    body, now = json.dumps(fields), datetime.now(UTC)
    headers = {"webhook-id": key, "webhook-timestamp": str(int(now.timestamp()))}
    headers["webhook-signature"] = Webhook(secret).sign(key, now, body)
    return client.post("/hooks/ours", content=body, headers=headers)


def test_callbacks_carry_verdicts_and_decisions_until_the_address_is_gone(database, lenient):
    with stand_in({"/back": {}}) as server:
        server.once["/back"].append((307, {}, {"Location": f"{server.url}/elsewhere"}))
        options = {"secret": NEW, "old_secret": OLD, "callback_url": f"{server.url}/back"}
        settings = connected_as(platform="webhook", **options)
        with serving(settings, database, lenient) as client:
            answers = [post(client, secret, "1", text=INSULT) for secret in (WRONG, NEW, OLD)]
            assert [answer.status_code for answer in answers] == [403, 204, 204]
            assert "text: Field required" in post(client, NEW, "2").text
            redirected, judged = server.received("/back", 2)
            review = Review(
                database, acts.caller(database, "mo"), settings, {}, settings.policy.strikes
            )
            review.decide_case(review.claim().id, Choice(outcome=Outcome.REMOVE))
            decided = server.received("/back", 3)[-1]

            server.once["/back"].append((410, {}))
            acts.send(database, "to nobody")
            acts.send(database, HARMLESS, community="ours")
            post(client, NEW, "3", text=HARMLESS)
            deliveries(database, "verdict", "failed", 2)
    assert [call.path for call in server.calls] == ["/back"] * 4
    assert redirected.headers["webhook-id"] == judged.headers["webhook-id"]
    assert redirected.body["timestamp"] == judged.body["timestamp"]
    first, second = (
        Webhook(key).verify(c.raw, dict(c.headers)) for key, c in ((NEW, judged), (OLD, decided))
    )
    assert (first["type"], first["data"]["verdict"]["action"]) == ("post.judged", "review")
    assert (second["type"], second["data"]["decision"]["decision"]) == ("post.decided", "remove")


def test_a_webhook_that_is_retried_after_an_edit_changes_nothing(database, lenient):
    with serving(connected_as(platform="webhook", secret=NEW), database, lenient) as client:
        for key, text in zip("123124", "aabaaa", strict=True):
            post(client, NEW, key, text=text, external_id="one", metadata={"event": key})
    assert texts(database) == ["a", "b", "a"]
    assert revisions(database)[-1].metadata == {"event": "4"}


@pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
def test_a_callback_does_not_grow_with_the_posts_edits(database, lenient):
    with stand_in({"/back": {}}) as server:
        settings = connected_as(platform="webhook", secret=NEW, callback_url=f"{server.url}/back")
        edits = [f"{HARMLESS} {number}" for number in range(200)]
        acts.send(database, *edits, external_id="1", community="ours")
        with serving(settings, database, lenient):
            sent = [call.body["data"] for call in server.received("/back", 200)]
    assert {each["text"] for each in sent} == {edits[-1]}
    assert sorted(old["text"] for each in sent for old in each["earlier"]) == sorted(edits[:-1])


@pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
def test_a_callback_that_keeps_failing_shows_at_once_and_with_a_count(database, lenient):
    with stand_in({"/back": (401, {})}) as server:
        settings = connected_as(platform="webhook", secret=NEW, callback_url=f"{server.url}/back")
        acts.send(database, *map(str, range(60)), community="ours")
        with serving(settings, database, lenient) as client:
            key, gauge = acts.bearer(database, "admin"), "moderation_retried_deliveries 60.0"
            servers.eventually(lambda: gauge in client.get("/metrics", headers=key).text)
            acts.sign_in_as_admin(client, database)
            page = client.get("/console/connections").text
    assert (page.count("HTTP 401"), "The latest 50 of 60" in page) == (50, True)
    assert not any(words in page for words in ("watching", "Would have been done"))


@pytest.mark.parametrize(
    ("connection", "cause"),
    [
        ({"platform": "webhook"}, "connections.ours: secret: Field required"),
        ({"platform": "irc"}, "should be one of discord, discourse"),
        ({"platform": "webhook", "secret": NEW, "notify": "x"}, "cannot notify"),
        ({"platform": "webhook", "secret": NEW, "enforse": True}, "enforse: unknown key"),
    ],
)
def test_a_bad_connection_is_refused_by_name(connection, cause):
    settings = connected_as(**connection)
    assert NEW not in repr(settings)
    with pytest.raises(ConfigError, match=cause):
        make_adapter("ours", settings)


@pytest.mark.parametrize("broker", [servers.redis, servers.rabbitmq])
def test_the_broker_gives_up_a_message_only_once_it_is_stored(broker, caplog):
    good = [json.dumps({"text": text}) for text in (HARMLESS, CHINESE_INSULT)]
    bodies = [good[0], "not JSON", '{"txet": "typo"}', good[1]]
    with broker() as url, kombu.Connection(url) as connection:
        settings = Settings(broker_url=url, inlet="posts", queue={"sweep_seconds": 0.1})
        channel = connection.default_channel
        if url.startswith("redis"):
            client = redis.Redis.from_url(url)
            client.lpush("posts", *bodies[:-1])
            bodies = bodies[-1:]
        kombu.Queue("posts")(channel).declare()
        for body in bodies:
            kombu.Producer(channel).publish(body.encode(), "posts", content_type="application/json")

        def unreachable():
            raise StoreError("the disk is full")

        with closing(Database(settings)) as database:
            database.writing = unreachable
            with Inlet(settings).open(Intake(database, settings, lambda: None)):
                servers.eventually(lambda: "the disk is full" in caplog.text)
                del database.writing
                servers.eventually(lambda: texts(database))
            assert texts(database) == [HARMLESS, CHINESE_INSULT]
        if url.startswith("redis"):
            with client:
                left, dead = client.llen("posts"), client.lrange("posts.dead", 0, -1)[::-1]
        else:
            left = channel.queue_declare("posts", passive=True).message_count
            dead = [kombu.Queue("posts.dead")(channel).get(no_ack=True).body for _ in range(2)]
    letters = list(map(json.loads, dead))
    assert (left, [letter["message"] for letter in letters]) == (
        0,
        ["not JSON", '{"txet": "typo"}'],
    )
    assert "txet: unknown key" in letters[1]["cause"]


@pytest.mark.parametrize("broker", [servers.redis, servers.rabbitmq], ids=["redis", "rabbitmq"])
def test_a_flooded_community_waits_in_order_and_holds_up_no_other(broker, lenient, monkeypatch):
    monkeypatch.setattr(limits, "_RECOUNT_SECONDS", -1)
    flood = [{"text": f"edit {n}", "community": "loud", "external_id": "1"} for n in range(250)]
    with broker() as url, kombu.Connection(url) as connection:
        settings = Settings(
            broker_url=url, inlet="posts", queue={"sweep_seconds": 0.1, "backlog": 8}
        )
        kombu.Queue("posts")(connection.default_channel).declare()
        for body in [*flood, {"text": HARMLESS, "community": "quiet"}]:
            kombu.Producer(connection.default_channel).publish(body, "posts")
        with closing(Database(settings)) as database:
            waiting = [Submission(text="waiting", community="loud")] * 4
            Intake(database, settings, lambda: None).submit(inlet._SENDER, waiting)
            with Inlet(settings).open(Intake(database, settings, lambda: None)):
                servers.eventually(lambda: HARMLESS in texts(database))
            assert len(texts(database)) == 5

            def all_stored():
                acts.drain(database, lenient)
                return len(texts(database)) >= 255

            with Inlet(settings).open(Intake(database, settings, lambda: None)):
                servers.eventually(all_stored)
            assert texts(database)[5:] == [post["text"] for post in flood]


def take_all(url, database, *posts, until):
    """Publish them, and run a new inlet for a while."""
    settings = Settings(broker_url=url, inlet="posts", queue={"sweep_seconds": 0.1})
    with kombu.Connection(url, transport_options={"confirm_publish": True}) as connection:
        kombu.Queue("posts")(connection.default_channel).declare()
        for body in posts:
            kombu.Producer(connection.default_channel).publish(body, "posts")
    with Inlet(settings).open(Intake(database, settings, lambda: None)):
        servers.eventually(lambda: until in texts(database))


@pytest.mark.parametrize("broker", [servers.redis, servers.rabbitmq], ids=["redis", "rabbitmq"])
def test_a_held_community_waits_for_no_other(broker, monkeypatch):
    full = {"loud", "busy"}
    monkeypatch.setattr(limits.Backlog, "_take", lambda _, sender, asked: full.isdisjoint(asked))
    held = [{"text": name, "community": name} for name in ["loud"] * 210 + ["busy"]]
    with broker() as url, closing(Database(Settings())) as database:
        take_all(url, database, *held, {"text": HARMLESS}, until=HARMLESS)
        full.remove("busy")
        take_all(url, database, until="busy")
        assert texts(database) == [HARMLESS, "busy"]


@pytest.mark.parametrize("broker", [servers.redis, servers.rabbitmq], ids=["redis", "rabbitmq"])
def test_no_edit_overtakes_its_held_post_after_a_restart(broker, monkeypatch):
    picture = {"attachments": encoded(pretend().content)}
    held = [picture | {"text": f"caption {n}", "external_id": str(n)} for n in range(210)]
    edit, other = {"text": "an edit", "external_id": "209"}, {"text": "other", "external_id": "a"}
    with broker() as url, closing(Database(Settings())) as database:
        with monkeypatch.context() as patch:
            patch.setattr(limits.PictureBacklog, "_take", lambda *_: False)
            take_all(url, database, *held, {"text": HARMLESS}, until=HARMLESS)
            take_all(url, database, edit, other, until="other")
            assert texts(database) == [HARMLESS, "other"]
        take_all(url, database, until="an edit")
        assert texts(database)[2:] == [post["text"] for post in [*held, edit]]


def test_a_picture_that_finds_no_room_holds_up_only_its_own_edits():
    asleep = f"redis://127.0.0.1:{servers.free_port()}"
    settings = Settings(broker_url=asleep, inlet="posts", queue={"picture_megabytes": 1})
    picture = {"attachments": encoded(bytes(600_000))}
    edit = {"text": "an edit", "external_id": "1"}
    with closing(Database(settings)) as database:
        sort = partial(Inlet(settings)._sort, Intake(database, settings, lambda: None))
        rounds = [[picture], [picture | {"external_id": "1"}, edit, {"text": HARMLESS}], [edit]]
        done = [sort([json.dumps(p).encode() for p in each], were_held=False) for each in rounds]
        assert texts(database) == ["", HARMLESS]
    held = "posts.held"
    assert [[each.queue for each in own] for own in done] == [[None], [held, held, None], [held]]


@pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
def test_a_signed_post_can_be_a_picture(database, lenient):
    asleep = f"redis://127.0.0.1:{servers.free_port()}"
    own = {"platform": "webhook", "secret": NEW}
    with serving(
        Settings(connections={"ours": own}, broker_url=asleep), database, lenient
    ) as client:
        post(client, NEW, "1", external_id="a", attachments=encoded(pretend().content))
        post(client, NEW, "2", external_id="a", text="a caption")
    assert [row.picture_keys for row in revisions(database)] == [pretend().key] * 2


@pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
def test_a_connection_is_held_to_the_backlog_like_any_sender(database, lenient):
    own = {"platform": "webhook", "secret": NEW}
    asleep = f"redis://127.0.0.1:{servers.free_port()}"
    settings = Settings(connections={"ours": own}, broker_url=asleep, queue={"backlog": 4})
    with serving(settings, database, lenient) as client:
        answers = [post(client, NEW, f"key {n}", text=HARMLESS).status_code for n in range(3)]
    assert (answers, len(texts(database))) == ([204, 204, 429], 2)
