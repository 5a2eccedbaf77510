"""Who may see and do what in the console, without a browser."""

import csv
import io
import re
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from moderation.domain.callers import CallerKind, Grant, Role
from moderation.service.accounts import access, sign_in
from moderation.web.app import create_app
from moderation.web.console.app import ROUTERS
from tests.support.acts import drain, read, reviewer, revision_id, send
from tests.support.samples import INSULT

PASSWORD = "correct horse battery"
ON_SQLITE = pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
PUBLIC = {"/sign-in", "/sign-out", "/join/{invitation}", "/preferences"}
FOR_ADMINS = {"/dashboard", "/policy", "/model", "/connections", "/people", "/people/revoke"}
ROUTES = [(verb, r.path) for router in ROUTERS for r in router.routes for verb in r.methods]


class Visitor:
    def __init__(self, client):
        self.client = client

    def get(self, path):
        return self.client.get(f"/console{path}")

    def post(self, path, **fields):
        token = re.search(r'name="token" value="(\w+)"', self.get("/sign-in").text)[1]
        return self.client.post(f"/console{path}", data={"token": token, **fields})

    def ask(self, verb, path, **fields):
        return self.get(path) if verb == "GET" else self.post(path, **fields)


@pytest.fixture
def visitor(settings, database, lenient):
    app = create_app(settings, database, lenient)
    with TestClient(app, "https://testserver", follow_redirects=False) as client:
        yield Visitor(client)


def join(visitor, database, name, role="moderator", communities=None):
    invitation = sign_in.invite(database, Grant(role=Role(role), communities=communities))
    answer = visitor.post(f"/join/{invitation}", name=name, password=PASSWORD)
    assert answer.status_code == 303
    return answer


@ON_SQLITE
def test_every_route_wants_a_user_a_token_and_the_role(visitor, database):
    routes = [
        (verb, path.replace("{revision}", "1")) for verb, path in ROUTES if path not in PUBLIC
    ]
    key = access.create_key(database, "key", Grant(role=Role.ADMIN))
    visitor.client.headers["Authorization"] = f"Bearer {key}"
    for verb, path in routes:
        assert visitor.ask(verb, path).headers["Location"].startswith("/console/sign-in")
    join(visitor, database, "mo")
    for verb, path in routes:
        assert (visitor.ask(verb, path).status_code == 403) == (path in FOR_ADMINS), path
    join(visitor, database, "boss", "admin")
    for verb, path in ROUTES:
        if verb == "POST":
            assert visitor.client.post(f"/console{path}", data={"token": "é"}).status_code == 403
    visitor.client.headers["Sec-Fetch-Site"] = "same-site"
    assert visitor.post("/next").status_code == 403


def test_no_route_shows_or_touches_another_community(visitor, database, lenient):
    Path("moderation.toml").write_text("[policy.communities.hush]\ndenied_phrases = ['hush hush']")
    [post_id] = send(database, f"{INSULT} hush", community="hush", author="hush")
    reviewer(database, "hush", communities=("hush",)).note(revision_id(database, post_id), "hush")
    drain(database, lenient)
    join(visitor, database, "boss", "admin", ("own",))
    for verb, path in ROUTES:
        if path not in PUBLIC:
            address = path.format(revision=revision_id(database, post_id))
            answer = visitor.ask(verb, address, act="remove", seen="1")
            refused = 404 if "revision" in path else 403 if "people" in path else None
            assert answer.status_code == refused or (not refused and answer.status_code < 400)
            assert "hush" not in answer.text
            assert "cases/" not in answer.headers.get("Location", "")
    assert visitor.get("/dashboard?community=hush").status_code == 403
    assert visitor.post("/try", text="hi", community="hush").status_code == 403
    assert "idiot" not in visitor.get("/posts?community=hush&author=hush").text
    assert "on 0 posts" in visitor.post("/policy").text
    assert read(database, post_id).decision is None


def test_an_invitation_works_once_and_a_session_ends_with_its_user(visitor, database):
    links = [f"/join/{sign_in.invite_first_admin(database)}" for _ in range(2)]
    assert visitor.post(links[0], name="boss", password="short").status_code == 422
    cookie = visitor.post(links[0], name="boss", password=PASSWORD).headers["Set-Cookie"]
    assert all(part in cookie for part in ("Secure", "HttpOnly", "SameSite=lax"))
    assert [visitor.get(link).status_code for link in links] == [404, 404]
    assert sign_in.invite_first_admin(database) is None

    assert "default-src 'none'" in visitor.get("/people").headers["Content-Security-Policy"]
    access.revoke(database, CallerKind.USER, "boss")
    assert visitor.get("/").status_code == 303
    assert visitor.post("/sign-in", name="boss", password=PASSWORD).status_code == 403


@ON_SQLITE
def test_signing_out_ends_the_session_and_no_password_is_stored(visitor, database, home):
    join(visitor, database, "mo")
    session = visitor.client.cookies["moderation_session"]
    visitor.post("/sign-out")
    assert sign_in.signed_in(database, session) is None
    stored = b"".join(path.read_bytes() for path in home.iterdir())
    assert b"$argon2id$" in stored
    assert not any(secret.encode() in stored for secret in (PASSWORD, session))
    elsewhere = visitor.post("/sign-in?back=//example.org/", name="mo", password=PASSWORD)
    assert elsewhere.status_code == 422


@pytest.mark.parametrize("name", ["mo", "nobody"])
def test_guessing_is_slowed(visitor, database, name):
    join(visitor, database, "mo")
    answers = [visitor.post("/sign-in", name=name, password="guess") for _ in range(5)]
    answers.append(visitor.post("/sign-in", name=name, password=PASSWORD))
    assert [answer.status_code for answer in answers] == [403] * 5 + [429]
    assert 0 < int(answers[-1].headers["Retry-After"]) <= 5


@ON_SQLITE
def test_a_stale_decision_is_refused_and_its_note_kept(visitor, database, lenient):
    send(database, INSULT)
    drain(database, lenient)
    join(visitor, database, "mo")
    assert visitor.post("/cases/1", act="approve", seen="1").status_code == 303
    stale = visitor.post("/cases/1", act="remove", seen="1", note="long thought")
    assert (stale.status_code, "long thought</textarea>" in stale.text) == (409, True)


@ON_SQLITE
@pytest.mark.parametrize("path", ["/posts?before=x", "/?action=x", "/audit?before=-1"])
def test_a_bad_address_gets_a_page_with_its_cause(visitor, database, path):
    join(visitor, database, "mo")
    answer = visitor.get(path)
    assert (answer.status_code, "Input should be" in answer.text) == (422, True)


def test_the_export_holds_no_formula(visitor, database):
    notes = ["=1+1", " @SUM(A1)", "+1", "-1", "\t=1", "a;=1", "a\n=1", "＝1", "注意 a-b, c"]
    [post_id] = send(database, INSULT, community="=cmd")
    review = reviewer(database, "-mo")
    for note in notes:
        review.note(revision_id(database, post_id), note)
    join(visitor, database, "mo")
    export = visitor.get("/audit.csv").content.decode("utf-8-sig")
    rows = [row for row in csv.DictReader(io.StringIO(export)) if row["event"] == "note"]
    assert [row["detail"].replace("'", "") for row in reversed(rows)] == notes
    assert rows[0]["detail"] == notes[-1]
    for delimiter in ",;":
        cells = [
            cell for row in csv.reader(io.StringIO(export), delimiter=delimiter) for cell in row
        ]
        assert not any(cell.lstrip().startswith(tuple("=+-@＝")) for cell in cells)


@ON_SQLITE
@pytest.mark.parametrize(
    ("path", "chinese"),
    [
        ("/cases/99999999999999999999", "页面不存在"),
        ("/nowhere", "页面不存在"),
        ("/next", "此地址只接收表单"),
        ("/posts?before=x", "before：应为整数"),
    ],
)
def test_the_frameworks_refusals_are_in_chinese_too(visitor, database, path, chinese):
    join(visitor, database, "mo")
    visitor.client.headers["Accept-Language"] = "zh-CN"
    assert chinese in visitor.get(path).text
