import json
import re
from contextlib import closing

import pytest
from fastapi.testclient import TestClient

from moderation.domain.callers import CallerKind
from moderation.domain.errors import StoreError
from moderation.service.accounts import access
from moderation.settings import Settings
from moderation.store import schema
from moderation.store.database import Database
from moderation.web.api import openai, perspective
from moderation.web.app import create_app
from tests.support.acts import bearer, count
from tests.support.samples import CHINESE_HARMLESS, CHINESE_INSULT, HARMLESS, INSULT
from tests.support.servers import judged

JSON = {"Content-Type": "application/json"}
ON_SQLITE = pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
ROLES = {
    ("post", "/v1/posts"): {"platform"},
    ("post", "/v1/posts/batch"): {"platform"},
    ("get", "/v1/posts"): {"platform", "moderator"},
    ("get", "/v1/events"): {"platform", "moderator"},
    ("get", "/v1/posts/{post_id}"): {"platform", "moderator"},
    ("post", "/v1/posts/{post_id}/report"): {"platform"},
    ("post", "/v1/posts/{post_id}/appeal"): {"platform"},
    ("post", "/v1/check"): {"platform", "moderator"},
    ("post", "/v1/cases/claim"): {"moderator"},
    ("post", "/v1/cases/{case_id}/decision"): {"moderator"},
    ("post", "/v1/authors/erase"): set(),
    ("get", "/v1/policy"): set(),
    ("put", "/v1/policy"): set(),
    ("post", "/v1/policy/backtest"): set(),
    ("get", "/v1/policy/history"): set(),
    ("post", "/v1/policy/history/{number}/restore"): set(),
    ("get", "/metrics"): {"platform", "moderator"},
}


@pytest.fixture
def client(settings, database, lenient):
    app = create_app(settings, database, lenient)
    with TestClient(app, headers=bearer(database, "admin")) as opened:
        yield opened


def test_a_post_is_judged_reviewed_and_decided(client):
    assert client.post("/v1/cases/claim").status_code == 204
    accepted = client.post("/v1/posts", json={"text": INSULT, "external_id": 5, "author": "bo"})
    assert accepted.status_code == 202
    post = judged(client, accepted.json()["id"])
    assert (post["external_id"], post["verdict"]["action"]) == ("5", "review")

    case = client.post("/v1/cases/claim").json()
    assert (case["id"], case["text"], case["verdict"]) == (post["case_id"], INSULT, post["verdict"])
    path = f"/v1/cases/{case['id']}/decision"
    assert client.post(path, json={"decision": "ban"}).status_code == 422
    decision = client.post(path, json={"decision": "remove", "note": "rude\0"}).json()
    assert (decision["decision"], decision["moderator"]) == ("remove", "admin")
    assert client.post(path, json={"decision": "approve"}).status_code == 409
    assert client.get(f"/v1/posts/{post['id']}").json()["decision"] == decision


def test_awkward_texts_get_verdicts_and_do_not_spoil_their_batch(client):
    texts = ["", " \n", "id\0iot \ud800", "\u200b", "'); DROP TABLE posts; --", CHINESE_INSULT]
    posts = [{"text": text, "external_id": text, "author": text} for text in texts]
    ids = client.post("/v1/posts/batch", content=json.dumps({"posts": posts}), headers=JSON).json()
    stored = [judged(client, post_id) for post_id in ids["ids"]]
    checked = client.post("/v1/check", content=json.dumps({"texts": texts}), headers=JSON).json()
    assert [post["verdict"] for post in stored] == checked["verdicts"]
    assert stored[2]["text"] == "id\ufffdiot \ufffd"
    assert stored[-1]["verdict"]["action"] == "review"


def test_empty_batches_and_unknown_ids(client):
    assert client.post("/v1/posts/batch", json={"posts": []}).json() == {"ids": []}
    assert client.post("/v1/check", json={"texts": []}).json() == {"verdicts": []}
    assert client.get("/v1/posts/no%00such").status_code == 404
    assert client.post("/v1/cases/%00/decision", json={"decision": "remove"}).status_code == 404


@ON_SQLITE
def test_check_answers_in_order_and_stores_nothing(client, database):
    texts = [HARMLESS, INSULT, CHINESE_HARMLESS]
    verdicts = client.post("/v1/check", json={"texts": texts}).json()["verdicts"]
    assert [verdict["action"] for verdict in verdicts] == ["allow", "review", "allow"]
    assert count(database, schema.posts) == 0


@ON_SQLITE
def test_every_route_wants_a_key_with_its_role(client, database):
    paths = client.get("/openapi.json").json()["paths"]
    elsewhere = {("get", "/healthz"), ("get", "/readyz")}
    elsewhere |= {("post", openai.PATH), ("post", perspective.PATH)}
    assert {(verb, path) for path in paths for verb in paths[path]} == {*ROLES, *elsewhere}
    keys = {role: bearer(database, role) for role in ("platform", "moderator")}
    for (verb, path), allowed in ROLES.items():
        for wrong in ("", "Bearer", "Bearer nonsense", "Basic abc"):
            assert client.request(verb, path, headers={"Authorization": wrong}).status_code == 401
        for role, key in keys.items():
            status = client.request(verb, path, headers=key).status_code
            assert status in ({200, 204, 404, 422} if role in allowed else {403})
    assert client.get("/healthz", headers={"Authorization": ""}).status_code == 200


def test_every_route_refuses_another_community(client, database):
    theirs = {"text": INSULT, "community": "b", "external_id": "1"}
    post = judged(client, client.post("/v1/posts", json=theirs).json()["id"])
    tried = {
        "/v1/posts": (theirs, 403),
        "/v1/posts/batch": ({"posts": [{"text": "hi", "community": "a"}, theirs]}, 403),
        "/v1/posts/{post_id}": (None, 404),
        "/v1/posts/{post_id}/report": ({}, 404),
        "/v1/posts/{post_id}/appeal": ({}, 404),
        "/v1/check": ({"texts": [], "community": "b"}, 403),
        "/v1/cases/claim": (None, 204),
        "/v1/cases/{case_id}/decision": ({"decision": "remove"}, 404),
        "/v1/authors/erase": ({"author": "ann", "community": "b"}, 403),
        "/v1/events": (None, 200),
        "/metrics": (None, 200),
    }
    confined, belonging = bearer(database, "admin", "a"), bearer(database, "admin", "a", "b")
    for verb, path in ROLES:
        if path.startswith("/v1/policy"):
            continue  # these name no community, and the policy's own tests confine an admin
        body, status = tried[path]
        address = path.format(post_id=post["id"], case_id=post["case_id"])
        address += "?external_id=1&community=b" if (verb, path) == ("get", "/v1/posts") else ""
        assert client.request(verb, address, json=body, headers=confined).status_code == status
        assert client.request(verb, address, json=body, headers=belonging).status_code in (200, 202)


@ON_SQLITE
def test_keys_are_stored_as_hashes_and_can_be_revoked(client, database, home):
    secret = client.headers["Authorization"].removeprefix("Bearer ")
    assert not any(secret.encode() in path.read_bytes() for path in home.iterdir())
    with closing(Database(Settings())) as elsewhere:
        assert client.get("/v1/policy").status_code == 200  # the server now remembers the key
        access.revoke(elsewhere, CallerKind.KEY, "admin")
    assert client.post("/v1/cases/claim").status_code == 401


@ON_SQLITE
@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("/v1/posts", {"text": "x" * 65_537}, "text: .*65536"),
        ("/v1/check", {"texts": ["ok", "x" * 65_537]}, r"texts\.1: .*65536"),
        ("/v1/posts/batch", {"posts": [{"text": "x"}] * 1001}, "posts: .*1000"),
        ("/v1/check", {"texts": ["x"] * 1001}, "texts: .*1000"),
        ("/v1/posts", {"text": "x", "author": "x" * 201}, "author: .*200"),
        ("/v1/posts", {"text": None}, "text: .*string"),
        ("/v1/posts", {"text": "x", "externalId": "1"}, "externalId: unknown key"),
        ("/v1/posts", {"text": "x", "\ud800": "1"}, "unknown key|unicode"),
    ],
)
def test_a_bad_body_is_refused_with_its_cause(client, path, body, cause):
    answer = client.post(path, content=json.dumps(body), headers=JSON)
    assert answer.status_code == 422
    assert re.search(cause, answer.json()["detail"])
    assert len(answer.content) < 300


@ON_SQLITE
@pytest.mark.parametrize("body", [b"{", b"\xff\xfe\xff", b"[" * 100_000, b"", b'{"text": NaN}'])
def test_a_body_that_is_not_our_json_is_refused(client, body):
    assert client.post("/v1/posts", content=body, headers=JSON).status_code in (400, 413, 422)


@ON_SQLITE
@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b'{text: "secret"}', "not valid JSON: .*double quotes: line 1 column 2"),
        ('{"text": "secret 你好"}'.encode("gbk"), "UTF-8"),
    ],
)
def test_a_body_that_cannot_be_read_is_told_why(client, body, cause):
    detail = client.post("/v1/posts", content=body, headers=JSON).json()["detail"]
    assert re.search(cause, detail)
    assert "secret" not in detail


@ON_SQLITE
@pytest.mark.parametrize(
    ("query", "status"), [("", 202), ("?wait=false", 202), ("?wait=true", 200)]
)
def test_a_plain_post_is_answered_as_the_framework_would(client, query, status):
    body = json.dumps({"text": HARMLESS, "external_id": 1})
    plain, other = (
        client.post(f"/v1/posts{query}", content=body, headers={"Content-Type": kind})
        for kind in ("application/json", "application/own+json")
    )
    assert plain.status_code == other.status_code == status
    assert (plain.headers, plain.json()) == (other.headers, other.json())


def test_a_form_is_told_to_be_json(client):
    answer = client.post("/v1/posts", data={"text": "hi"})
    assert (answer.status_code, "application/json" in answer.text) == (415, True)


@ON_SQLITE
@pytest.mark.parametrize("chunked", [False, True])
def test_an_oversized_request_is_refused(client, chunked):
    chunks = [b" " * 2**20] * 9
    answer = client.post("/v1/posts", content=iter(chunks) if chunked else b"".join(chunks))
    assert (answer.status_code, "8 MB" in answer.text) == (413, True)


@ON_SQLITE
def test_a_post_at_the_limit_is_judged_to_its_end(client):
    text = ("The train leaves at noon. " * 2600 + INSULT)[-65_536:]
    post = judged(client, client.post("/v1/posts", json={"text": text}).json()["id"])
    assert post["verdict"]["action"] == "review"


@ON_SQLITE
def test_a_post_that_cannot_be_stored_is_not_accepted(client, database, monkeypatch):
    def unreachable():
        raise StoreError("the disk is full")

    monkeypatch.setattr(database, "writing", unreachable)
    answer = client.post("/v1/posts", json={"text": HARMLESS})
    assert (answer.status_code, answer.headers["Retry-After"]) == (503, "5")


@ON_SQLITE
def test_the_openapi_page_loads_nothing_from_another_host(client):
    assets = re.findall(r'(?:src|href)="([^"]+)"', client.get("/docs").text)
    assert assets
    assert all(asset.startswith("/") and client.get(asset).is_success for asset in assets)
