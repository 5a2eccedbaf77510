"""No caller takes more than its share of a real server, however it behaves."""

import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from types import SimpleNamespace

import httpx2
import pytest
import uvicorn

from moderation.detect.moderator import Moderator
from moderation.settings import Settings
from moderation.store.database import Database
from moderation.web import admission, server, shares
from moderation.web.admission import MAX_REQUEST_BYTES
from moderation.web.app import create_app
from tests.support.acts import bearer, sign_in_as_admin
from tests.support.samples import HARMLESS
from tests.support.servers import eventually, free_port

JSON = {"Content-Type": "application/json"}
SLOW = "slow " * 2000


@pytest.fixture
def site(moderator):
    """The model waits at `gate` on a slow text, and counts those in `measured`."""
    port, gate, measured = free_port(), threading.Event(), []

    def measure(self, texts, sound=Moderator.measure, **place):
        if texts[0].startswith("slow"):
            measured.append(texts)
            gate.wait(60)
        return sound(self, [text[:50] for text in texts], **place)

    with ExitStack() as stack:
        stack.enter_context(pytest.MonkeyPatch.context()).setattr(Moderator, "measure", measure)
        database = stack.enter_context(closing(Database(Settings())))
        running = uvicorn.Server(
            server.config(create_app(Settings(), database, moderator), "127.0.0.1", port)
        )
        thread = threading.Thread(target=running.run)
        thread.start()
        eventually(lambda: running.started)
        client = httpx2.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=30)
        loud, quiet = bearer(database, "admin") | JSON, bearer(database, "platform")
        yield SimpleNamespace(
            port=port,
            gate=gate,
            measured=measured,
            database=database,
            running=running,
            client=client,
            loud=loud,
            quiet=quiet,
        )
        client.close()
        gate.set()
        running.should_exit = True
        thread.join()


@contextmanager
def sent(site, data):
    with socket.create_connection(("127.0.0.1", site.port), 30) as connection:
        connection.sendall(data)
        yield connection


def posted(site, path, headers, body=b"", length=None):
    lines = [f"POST {path} HTTP/1.1", "Host: x", f"Content-Length: {length or len(body)}"]
    lines += [f"{name}: {value}" for name, value in headers.items()]
    return sent(site, "\r\n".join([*lines, "", ""]).encode() + body)


def status(connection):
    return int(connection.recv(4096).split()[1])


def check(site, key, text=HARMLESS):
    return site.client.post("/v1/check", json={"texts": [text]}, headers=key)


@pytest.mark.parametrize("path", ["/v1/posts", "/v1/moderations", "/v1alpha1/comments:analyze"])
def test_a_key_is_checked_before_the_body_is_awaited(site, path):
    for key in ({}, {"Authorization": "Bearer wrong"}):
        with posted(site, path, key, length=MAX_REQUEST_BYTES) as connection:
            assert status(connection) == 401


def test_a_slow_head_or_body_gets_408_and_a_long_head_431(site, monkeypatch):
    monkeypatch.setattr(server, "_HEAD_SECONDS", 0.5)
    monkeypatch.setattr(admission, "_BODY_SECONDS", 0.1)
    with (
        sent(site, b"") as silent,
        sent(site, b"GET /healthz HTTP/1.1\r\nHo") as head,
        posted(site, "/v1/posts", site.loud, b"{", 100) as body,
        posted(site, "/console/sign-in", {}, b"name=", 100) as form,
        sent(site, b"GET /healthz HTTP/1.1\r\nX: " + b"x" * 66_000) as long,
    ):
        assert list(map(status, (silent, head, body, form, long))) == [408, 408, 408, 408, 431]


def test_bodies_under_way_are_limited_for_each_key(site):
    large = "x" * 60_000
    with ExitStack() as stack:
        asking = site.loud | {"Expect": "100-continue"}
        for _ in range(shares.MOST_BYTES // MAX_REQUEST_BYTES):
            held = stack.enter_context(posted(site, "/v1/check", asking, length=MAX_REQUEST_BYTES))
            # Its room is then taken, so that the next request cannot come before it.
            assert held.recv(100).startswith(b"HTTP/1.1 100")
        eventually(lambda: check(site, site.loud, large).status_code == 429)
        assert check(site, site.loud, large).headers["Retry-After"] == "1"
        assert check(site, site.loud).is_success
        assert check(site, site.quiet, large).is_success
    eventually(lambda: check(site, site.loud, large).is_success)


def test_strangers_together_cannot_take_the_room_of_keys(site):
    with ExitStack() as stack:
        for name in "abcd":
            stack.enter_context(posted(site, f"/console/{name}", {}, length=MAX_REQUEST_BYTES))
        large = b" " * 10**6
        eventually(lambda: site.client.post("/console/sign-in", content=large).status_code == 503)
        assert check(site, site.quiet, "x" * 60_000).is_success


def test_a_key_waits_behind_itself_and_its_work_stops_when_it_leaves(site, monkeypatch):
    monkeypatch.setattr(shares, "MOST_REQUESTS", 45)
    body = json.dumps({"texts": [f"{SLOW}{n}" for n in range(5)]}).encode()
    with ExitStack() as stack:
        for _ in range(46):
            stack.enter_context(posted(site, "/v1/check", site.loud, body))
        eventually(lambda: site.measured[1:] and len(site.running.server_state.connections) == 46)
        assert check(site, site.loud).status_code == 429
        assert check(site, site.quiet).is_success
        sign_in_as_admin(site.client, site.database)
        assert [site.client.get(p).status_code for p in ("/readyz", "/console/")] == [200, 200]
    eventually(lambda: len(site.running.server_state.connections) <= 1)
    site.gate.set()
    eventually(lambda: not site.running.server_state.tasks)
    assert len(site.measured) == 2


def test_single_short_texts_share_a_batch_and_hold_up_no_other_key(site):
    texts = ["slow", "slow too", "slow, you stupid idiot", "slow 明天见"]
    with ThreadPoolExecutor(len(texts)) as pool:
        answers = []
        for text in texts:
            answers.append(pool.submit(check, site, site.loud, text))
            eventually(lambda: site.measured)
        [checker] = site.running.lifespan.state["running"].checkers.values()
        eventually(lambda: len(checker._waiting) == 3)
        assert check(site, site.quiet).is_success
        site.gate.set()
        together = [answer.result().json() for answer in answers]
    assert list(map(sorted, site.measured)) == [texts[:1], sorted(texts[1:])]
    assert together == [check(site, site.loud, text).json() for text in texts]


def test_stalled_connections_make_room_for_new_ones(site, monkeypatch):
    monkeypatch.setattr(server, "MOST_CONNECTIONS", 10)
    with ThreadPoolExecutor(1) as pool, ExitStack() as stack:
        working = pool.submit(check, site, site.loud, SLOW)
        eventually(lambda: site.measured)
        stalled = [stack.enter_context(sent(site, b"GET /")) for _ in range(20)]
        assert check(site, site.quiet).is_success
        assert status(stalled[0]) == 503
        site.gate.set()
        assert working.result().is_success


def test_spans_are_few_however_many_the_sentences(site):
    text = "".join(f"{number}. " for number in range(5000))
    body = {"comment": {"text": text}, "requestedAttributes": {"SPAM": {}}, "languages": ["en"]}
    key = site.quiet["Authorization"].split()[1]
    answer = site.client.post(
        f"/v1alpha1/comments:analyze?key={key}", json=body | {"spanAnnotations": True}
    )
    spans = answer.json()["attributeScores"]["SPAM"]["spanScores"]
    assert (len(spans), spans[0]["begin"], spans[-1]["end"]) == (200, 0, len(text))
