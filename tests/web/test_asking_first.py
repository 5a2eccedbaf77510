"""One call that stores and judges, and what a post carries beside its text."""

import asyncio
import threading
import time
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from moderation.domain.policy import Policy
from moderation.domain.posts import Submission
from moderation.service.judge.batch import Judge
from moderation.service.submit.intake import Intake
from moderation.store import schema
from moderation.web.waiting import Waiter
from tests.support import acts
from tests.support.platforms import BAD, FINE
from tests.support.servers import eventually, judged
from tests.support.stand_in import revisions, serving


@pytest.fixture
def client(settings, database, moderator):
    policy = Policy(denied_phrases=[BAD], rules={"flood": {"enabled": False}})
    with serving(settings, database, moderator.under(policy)) as client:
        client.headers.update(acts.bearer(database, "admin"))
        yield client


@pytest.fixture(autouse=True)
def _patient(monkeypatch):
    monkeypatch.setattr("moderation.web.waiting.WAIT_SECONDS", 60)


def ask(client, text, **fields):
    answer = client.post("/v1/posts?wait=true", json={"text": text, **fields})
    assert answer.status_code == 200, answer.text
    return answer.json()


def test_the_answer_is_the_stored_post_and_its_own_id_finds_it(client, database):
    place = {"external_id": "a/1", "community": "games", "channel": "lobby"}
    extra = {"author_name": "Ann", "metadata": {"z": [1, None, "\0"], "a": {"深": 1.5}}}
    post = ask(client, BAD, author="ann", sent_at="2026-05-01T20:00:00+08:00", **place, **extra)
    assert (post["verdict"]["action"], post["standing"]["strikes"]) == ("block", 1)
    assert post | extra | {"sent_at": "2026-05-01T12:00:00Z"} == post
    assert list(post["metadata"]) == ["z", "a"]
    assert post == ask(client, BAD, **place) == client.get(f"/v1/posts/{post['id']}").json()
    assert post == client.get("/v1/posts", params=place).json()
    assert client.get("/v1/posts", params=place | {"channel": ""}).status_code == 404
    outsider = acts.bearer(database, "platform", "kids")
    assert client.get("/v1/posts", params=place, headers=outsider).status_code == 403

    edited = ask(client, FINE, **place)
    assert (edited["verdict"]["action"], edited["metadata"]) == ("allow", extra["metadata"])


def test_an_overtaken_text_does_not_get_the_verdict_of_the_newer_one(client):
    ask(client, FINE, external_id="1", sent_at="2026-05-01T20:00:01Z")
    late = {"text": BAD, "external_id": "1", "sent_at": "2026-05-01T20:00:00Z"}
    answer = client.post("/v1/posts?wait=true", json=late)
    assert (answer.status_code, "overtaken" in answer.json()["detail"]) == (409, True)


def test_without_a_verdict_in_time_the_post_is_accepted_and_judged_later(client, monkeypatch):
    with monkeypatch.context() as stalled:
        stalled.setattr("moderation.web.waiting.WAIT_SECONDS", 0.05)
        stalled.setattr(Judge, "_lease", lambda *_: None)
        answer = client.post("/v1/posts?wait=true", json={"text": FINE})
    assert (answer.status_code, list(answer.json())) == (202, ["id"])
    client.post("/v1/posts", json={"text": "this wakes the judge"})
    assert judged(client, answer.json()["id"])["verdict"]["action"] == "allow"


@pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
def test_judging_out_of_turn_stops_when_nobody_waits_any_more(database, settings, monkeypatch):
    def slow_batch(_, only):
        batches.append(only)
        time.sleep(0.2)
        return len(batches) < 5

    async def ask_twice():
        for text in ("first", "second"):  # the second gives up behind the first one's batch
            await waiter.submit(acts.ANYWHERE, Submission(text=text))
        await waiter._judged_now._rounds

    batches, woken = [], []
    monkeypatch.setattr("moderation.web.waiting.WAIT_SECONDS", 0.02)
    monkeypatch.setattr(Judge, "batch", slow_batch)
    live = SimpleNamespace(active_models=None, policy=Policy)
    waiter = Waiter(database, Intake(database, settings, lambda: woken.append(1)), live, settings)
    asyncio.run(ask_twice())
    assert (len(batches) <= 2, len(woken)) == (True, 2)


def test_a_post_that_is_waited_for_goes_before_the_backlog(database, moderator, settings):
    *backlog, waited = acts.send(database, *(f"{FINE} {n}" for n in range(5)))
    Judge(database, lambda: acts.ActiveModels(moderator), settings).batch(only=[waited])
    statuses = [acts.read(database, each).status for each in (*backlog, waited)]
    assert statuses == [*["pending"] * 4, "judged"]
    if settings.database_url is None:
        with database.writing() as db:
            assert db.exec_driver_sql("PRAGMA synchronous").scalar() == 2  # FULL again


@pytest.mark.parametrize(
    ("sent", "kept"),
    [
        ("a1 b2 a1", "ab"),
        ("b2 a1", "b"),
        ("a1 b2 a3", "aba"),
        ("a1 b1 a1", "ab"),  # a clock of whole seconds
        ("a1 a3 b2", "a"),
        ("a1 b2 a", "aba"),
        ("a b1", "ab"),  # the time at which a text came is not its own
        ("a b a1", "ab"),
        ("a1 b a1", "ab"),
        ("a1 b a2", "aba"),
        ("a2 b c1", "ab"),
    ],
)
@pytest.mark.parametrize("together", [True, False])
def test_a_late_retry_never_undoes_an_edit(database, sent, kept, together):
    posts = []
    for text, *second in sent.split():
        at = datetime(2026, 1, 1, 0, 0, int(second[0]), tzinfo=UTC) if second else None
        posts.append(Submission(text=text, external_id="1", sent_at=at))
    for batch in [posts] if together else zip(posts):
        acts.submit(database, batch)
    assert "".join(row.text for row in revisions(database)) == kept


@pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("metadata", '{"a": "%s"}' % ("x" * 4090), "at most 4096 bytes"),
        ("metadata", '{"a": %s}' % ("[" * 20 + "]" * 20), "20 levels"),
        ("metadata", '{"a": NaN}', "NaN"),
        ("metadata", '{"a": "\\ud800"}', "surrogate"),
        ("metadata", "[]", "dictionary"),
        ("sent_at", '"yesterday"', "datetime"),
        ("sent_at", '"0001-01-01T00:00:00+08:00"', "between the years"),
        ("sent_at", '"0001-01-01T00:00:00Z"', "between the years"),
        ("sent_at", '"9999-12-31T23:59:59Z"', "between the years"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_field_is_refused_by_name(client, field, value, cause):
    body, headers = f'{{"text": "a", "{field}": {value}}}', {"Content-Type": "application/json"}
    detail = client.post("/v1/posts", content=body, headers=headers).json()["detail"]
    assert field in detail
    assert cause in detail


def test_a_name_is_judged_when_it_changes_in_one_case_for_its_author(client, database):
    def write(number, name, channel=""):
        fields = {"external_id": number, "author": "ann", "author_name": name, "channel": channel}
        return ask(client, f"{FINE} {number}", **fields)

    written = [write(number, BAD) for number in range(3)]
    write(3, f"{BAD}!")
    write(0, BAD)  # a retry
    for number in (4, 6):  # where each channel keeps its own name for her
        write(number, f"{BAD}?", "other")
        write(number + 1, f"{BAD}!")
    names = revisions(database, names=True)
    assert [row.text for row in names] == [BAD, f"{BAD}!", f"{BAD}?"]
    name = judged(client, names[0].post_id)
    assert (name["is_name"], name["verdict"]["action"]) == (True, "review")
    assert "display name" in name["verdict"]["reasons"][0]
    assert (acts.count(database, schema.cases), name["standing"]["strikes"]) == (1, 0)
    assert {post["verdict"]["action"] for post in written} == {"allow"}


def test_a_name_that_first_came_late_is_judged_when_it_is_used_again(database):
    for name, channel, second in (("Ann", "a", 2), (BAD, "b", 1), (BAD, "b", 3), ("Ann", "a", 4)):
        at = datetime(2026, 1, 1, 0, 0, second, tzinfo=UTC)
        acts.send(database, FINE, author="ann", author_name=name, channel=channel, sent_at=at)
    assert [row.text for row in revisions(database, names=True)] == ["Ann", BAD]


@pytest.mark.parametrize("nobody", [None, ""])
def test_an_edit_can_name_the_author_of_a_post_that_had_none(database, nobody):
    acts.send(database, "first", external_id="1", author=nobody)
    acts.send(database, "second", external_id="1", author="ann")
    assert [row.author for row in revisions(database)] == ["ann", "ann"]


def test_a_name_and_metadata_are_erased_with_the_text(client, database):
    ask(client, FINE, author="ann", author_name="Zebra", metadata={"title": "Zebra"})
    eventually(lambda: len(client.get("/v1/events").json()["events"]) == 2)
    assert "Zebra" in client.get("/v1/events").text
    assert client.post("/v1/authors/erase", json={"author": "ann"}).json()["erased"] == 2
    assert "zebra" not in client.get("/v1/events").text.lower()
    assert "zebra" not in str([*revisions(database), *revisions(database, names=True)]).lower()


@pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
def test_a_stuck_judge_keeps_no_post_from_being_stored(database, settings, monkeypatch):
    async def ask_three_times():
        posts = [Submission(text=text) for text in ("first", "second", "third")]
        try:
            return [await waiter.submit(acts.ANYWHERE, post) for post in posts]
        finally:
            freed.set()

    freed = threading.Event()
    monkeypatch.setattr("moderation.web.waiting.WAIT_SECONDS", 0.02)
    monkeypatch.setattr(Judge, "batch", lambda *_, only: not freed.wait(60))
    live = SimpleNamespace(active_models=None, policy=Policy)
    waiter = Waiter(database, Intake(database, settings, lambda: None), live, settings)
    ids = asyncio.run(ask_three_times())
    assert [acts.read(database, each).status for each in ids] == ["pending"] * 3
