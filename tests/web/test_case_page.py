"""What a case's page shows, and that nothing typed or ticked there is lost."""

import re
from datetime import UTC, datetime

import pytest

from moderation.store import schema
from tests.support.acts import decide, drain, file, read, reviewer, seen, send
from tests.support.console import PASSWORD, hidden_fields, ticked, words
from tests.support.samples import HARMLESS, INSULT

pytestmark = pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
DRAFT = {"category": "spam", "note": "long thought"}


@pytest.fixture
def wave(visitor, database, lenient):
    ids = [
        post_id
        for name in ("ann", "bob", "cyd")
        for post_id in send(database, f"{INSULT}, {INSULT}, {name}", author=name, external_id=name)
    ]
    drain(database, lenient)
    visitor.join(database, "mo")
    return ids


def test_a_saved_note_keeps_the_ticks_and_the_category_and_reaches_the_decision(
    visitor, database, wave
):
    page = visitor.get("/cases/1")
    assert re.findall(r'author">(\w+)</bdi>\s*<bdi class="said">.*?<ins>(\w+)', page.text)[-1] == (
        "cyd",
        "cyd",
    )
    copies = ticked(page)[1:]
    page = visitor.post("/cases/1", act="note", posts=copies, **DRAFT)
    assert (ticked(page), len(re.findall(r'value="spam"[^>]*checked', page.text))) == (copies, 1)
    visitor.post("/cases/1", act="remove", posts=copies, category="spam")
    made = [read(database, each).decision for each in wave]
    assert [each and (each.category, each.note) for each in made] == [
        None,
        *[(*DRAFT.values(),)] * 2,
    ]
    assert "You removed 2 posts (" in words(visitor.get("/"))


def test_a_refusal_is_said_once_keeps_the_form_and_offers_the_next_case(visitor, database, wave):
    before = ticked(visitor.get("/cases/1"))
    file(database, wave[1], "report")
    page = visitor.post("/cases/1", act="remove", posts=before[:2], **DRAFT)
    assert (page.status_code, page.text.count("1 of the ticked posts changed")) == (409, 1)
    assert (ticked(page), "long thought</textarea>" in page.text) == (before[:1], True)
    assert visitor.post("/cases/1", act="remove").status_code == 422
    assert 'value="next"' in page.text
    assert "/cases/" in visitor.post("/cases/1", act="next", note="parting").headers["Location"]
    assert "parting" in visitor.get("/cases/1").text


def test_the_reported_text_is_shown_beside_todays_with_both_ids(visitor, database, wave):
    file(database, wave[0], "report", reason="rude to me")
    page = visitor.get("/cases/1")
    send(database, HARMLESS, author="ann", external_id="ann")
    page = visitor.post("/cases/1", act="approve", posts=ticked(page), **DRAFT)
    assert (page.status_code, "long thought</textarea>" in page.text) == (409, True)
    order = (HARMLESS, f"as it was then {INSULT}", "rude to me", f"{wave[0]} The platform's id ann")
    assert re.search(".*".join(map(re.escape, order)), words(page))


def test_a_decision_sent_after_the_session_ended_is_offered_again(visitor, database, wave):
    posts = ticked(visitor.get("/cases/1"))[:1]
    with database.writing() as db:
        db.execute(schema.sessions.update().values(expires_at=datetime.now(UTC)))
    assert visitor.get("/?kind=appeal").headers["Location"].endswith("%2F%3Fkind%3Dappeal")
    page = visitor.post("/cases/1?search=idiot", act="remove", posts=posts, **DRAFT)
    assert "what you sent has not been done" in words(page)
    for password in ("a slip", PASSWORD):
        fields = hidden_fields(page) | {"name": "mo", "password": password}
        page = visitor.client.post("/console/sign-in", data=fields)
    assert 'action="/console/cases/1?search=idiot"' in page.text
    assert read(database, wave[0]).decision is None
    visitor.client.post("/console/cases/1", data=hidden_fields(page))
    assert read(database, wave[0]).decision.note == "long thought"


@pytest.mark.parametrize("site", ["same-origin", "cross-site"])
def test_an_outdated_form_is_offered_again_only_if_it_is_ours(visitor, wave, site):
    form = {"token": "old", "act": "note", "note": "long thought"}
    page = visitor.client.post("/console/cases/1", data=form, headers={"Sec-Fetch-Site": site})
    assert (page.status_code, "long thought" in page.text) == (403, site == "same-origin")


def test_start_reviewing_says_what_is_left_and_brings_back_the_skipped(visitor, database, wave):
    reviewer(database, "other").escalate(seen(database, wave[2]))
    left = visitor.decide(1, "skip").headers["Location"]
    said = words(visitor.client.get(left))
    assert "No case is free for you. You have skipped 2. Waiting for an admin: 1." in said
    assert "/cases/" in visitor.post("/next", skipped="true").headers["Location"]


def test_an_escalated_case_says_why_it_has_no_buttons_even_once_decided(visitor, database, wave):
    boss = reviewer(database, "boss", "admin")
    boss.escalate(seen(database, wave[0]))
    decide(boss, database, wave[0], "remove")
    assert "only an admin can decide it" in words(visitor.get("/cases/1"))


def test_a_chinese_case_and_audit_log_hold_no_english_of_ours(visitor, database, wave):
    visitor.decide(1, "remove", category="spam")
    visitor.join(database, "boss", "admin")
    visitor.client.headers["Accept-Language"] = "zh-CN"
    theirs = {"moderation", "English", "UTC", "CSV", "API", "ID", "Ctrl", "Enter", "Esc"}
    theirs |= {"boss", "ann", "bob", "cyd", *re.findall(r"\w+", f"{INSULT} stupid idiot")}
    for path in ("/", "/posts", "/cases/1", "/audit", "/people", "/password", "/dashboard"):
        said = re.sub(r"\S*\d\S*", "", words(visitor.get(path)))
        assert set(re.findall(r"[A-Za-z]{3,}", said)) <= theirs, path
