"""Who may see and do what in the console, without a browser."""

import csv
import io
import re
from datetime import UTC, datetime
from pathlib import Path

import pytest

from moderation.domain.callers import Grant, Role
from moderation.domain.review.audit import AuditFilters
from moderation.service.accounts import access
from moderation.store import audit, schema
from moderation.web.console.app import ROUTERS
from tests.support.acts import decide, drain, read, reviewer, revision_id, send
from tests.support.console import words
from tests.support.samples import INSULT

ON_SQLITE = pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
PUBLIC = {"/sign-in", "/sign-out", "/join/{token}", "/preferences"}
FOR_ADMINS = {"/dashboard", "/policy", "/policy/restore", "/model", "/connections"}
ROUTES = [(verb, r.path) for router in ROUTERS for r in router.routes for verb in r.methods]


@ON_SQLITE
def test_every_route_wants_a_user_a_token_and_the_role(visitor, database):
    routes = [
        (verb, path.format(revision=1, number=1)) for verb, path in ROUTES if path not in PUBLIC
    ]
    key = access.create_key(database, "key", Grant(role=Role.ADMIN))
    visitor.client.headers["Authorization"] = f"Bearer {key}"
    for verb, path in routes:
        answer = visitor.ask(verb, path)
        assert "/console/sign-in" in answer.headers.get("Location", answer.text)
        assert answer.status_code == (303 if verb == "GET" else 403)
    visitor.join(database, "mo")
    for verb, path in routes:
        for_admins = path in FOR_ADMINS or path.startswith("/people")
        assert (visitor.ask(verb, path).status_code == 403) == for_admins, path
    visitor.join(database, "boss", "admin")
    for verb, path in ROUTES:
        if verb == "POST":
            assert visitor.client.post(f"/console{path}", data={"token": "é"}).status_code == 403
    visitor.client.headers["Sec-Fetch-Site"] = "same-site"
    assert visitor.post("/next").status_code == 403


def test_no_route_shows_or_touches_another_community(visitor, database, lenient):
    Path("moderation.toml").write_text("[policy.communities.hush]\ndenied_phrases = ['hush hush']")
    [post_id] = send(database, f"{INSULT} hush", community="hush", author="hush")
    reviewer(database, "hush", communities=("hush",)).note([revision_id(database, post_id)], "hush")
    drain(database, lenient)
    visitor.join(database, "boss", "admin", ("own",))
    for verb, path in ROUTES:
        if path not in {*PUBLIC, "/password"}:
            address = path.format(revision=revision_id(database, post_id), number=1)
            answer = visitor.ask(verb, address, act="remove", posts="1:1")
            is_for_all = "people" in path or path == "/policy/restore"
            refused = 404 if "revision" in path else 403 if is_for_all else None
            assert answer.status_code == refused or (not refused and answer.status_code < 400)
            assert "hush" not in answer.text
            assert "cases/" not in answer.headers.get("Location", "")
    assert visitor.get("/dashboard?community=hush").status_code == 403
    assert visitor.post("/try", text="hi", community="hush").status_code == 403
    assert "idiot" not in visitor.get(f"/posts?search={post_id}&author=hush").text
    assert "hush" not in visitor.get(f"/audit?post_id={post_id}").text
    assert "on 0 posts" in visitor.post("/policy").text
    assert read(database, post_id).decision is None


@ON_SQLITE
@pytest.mark.parametrize("path", ["/posts?before=x", "/?action=x", "/audit?before=-1"])
def test_a_bad_address_gets_a_page_with_its_cause(visitor, database, path):
    visitor.join(database, "mo")
    answer = visitor.get(path)
    assert (answer.status_code, "Input should be" in answer.text) == (422, True)


def test_the_export_holds_no_formula(visitor, database):
    notes = ["=1+1", " @SUM(A1)", "+1", "-1", "\t=1", "a;=1", "a\n=1", "＝1", "注意 a-b, c"]
    [post_id] = send(database, INSULT, community="=cmd")
    review = reviewer(database, "-mo")
    for note in notes:
        review.note([revision_id(database, post_id)], note)
    visitor.join(database, "mo")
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
    visitor.join(database, "mo")
    visitor.client.headers["Accept-Language"] = "zh-CN"
    assert chinese in visitor.get(path).text


def test_the_audit_log_is_filtered_and_each_row_leads_to_its_case(visitor, database):
    ids = send(database, INSULT, community="a") + send(database, INSULT, community="b")
    for name, post_id in zip(("ann", "bob"), ids, strict=True):
        decide(reviewer(database, name), database, post_id, "remove")
    visitor.join(database, "mo")

    def cases(query):
        export = visitor.get(f"/audit.csv?{query}").content.decode("utf-8-sig")
        links = [row["case"] for row in csv.DictReader(io.StringIO(export))]
        shown = re.findall(r'href="(/console/cases/\d)"', visitor.get(f"/audit?{query}").text)
        assert links == [f"http://127.0.0.1:8000{path}" for path in shown]
        return [path[-1] for path in shown]

    assert cases("event=remove") == ["2", "1"]
    assert cases("actor=ann") == cases("community=a") == cases(f"post_id={ids[0]}") == ["1"]
    assert cases("actor=ann&community=b") == []


@ON_SQLITE
def test_the_dashboard_names_both_ends_of_each_age(visitor, database, lenient):
    send(database, INSULT)
    drain(database, lenient)
    visitor.join(database, "boss", "admin")
    ages = "0 to 1 h 1 1 to 4 h 0 4 to 24 h 0 24 to 72 h 0 over 72 h 0"
    assert ages in words(visitor.get("/dashboard"))


@pytest.mark.parametrize(
    ("communities", "post_id", "numbers"),
    [(("a", "b"), None, [3000, 2998, 2997]), (("a",), "9", [10]), (("b",), "9", [])],
)
def test_a_confined_user_reads_only_a_page_of_the_audit_log(
    database, communities, post_id, numbers
):
    same = {"at": datetime.now(UTC), "actor": "mo", "event": "approve", "detail": ""}
    rows = [same | {"community": "acb"[n % 3], "post_id": str(n)} for n in range(3000)]
    steps = []
    with database.writing() as db:
        db.execute(schema.audit.insert(), rows)
        if db.dialect.name == "sqlite":
            db.connection.set_progress_handler(lambda: steps.append(1), 1000)
        found = audit.entries(db, communities, AuditFilters(post_id=post_id), 3)
        assert (list(found), len(steps)) == (numbers, 0)
