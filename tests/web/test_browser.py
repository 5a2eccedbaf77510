"""The console in Chromium, against a real server, with hostile text in every field."""

import re
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

from moderation import Category
from tests.support.browser import click, enter, new_page, press, visit
from tests.support.samples import CHINESE_INSULT, HARMLESS, INSULT
from tests.support.servers import MODERATION, eventually, free_port, judged, process, service

HTML = """</textarea></bdi>"'><img src=x onerror=alert(1)><script>alert(2)</script>{{7*7}}"""
HOSTILE = f"{HTML}\u202eevil Z{chr(0x301) * 40}{'W' * 60}"
PASSWORD = HOSTILE
PAGES = ["", "posts", "cases/1", "audit", "try", "dashboard", "policy", "connections", "people"]
PAGES += ["password"]


@pytest.fixture
def api(page):
    """A running service, whose first admin is signed in on `page`."""
    never = "".join(f'{category}.block = "never"\n' for category in Category)
    policy = f'[policy]\ndenied_phrases = ["pineapple"]\n[policy.thresholds]\n{never}'
    Path("moderation.toml").write_text(policy)
    with Path("printed").open("w") as printed, service(stdout=printed) as client:
        join(page, re.search(r"http\S+/join/\S+", Path("printed").read_text())[0], HTML)
        yield client


def join(page, link, name):
    page.goto(link)
    enter(page, name, PASSWORD)
    expect(page.locator("h1")).to_have_text("Queue")


def post(api, text, **fields):
    place = dict.fromkeys(("community", "channel", "author"), HOSTILE)
    return judged(api, api.post("/v1/posts", json={"text": text, **place, **fields}).json()["id"])


def decision(api, sent):
    return api.get(f"/v1/posts/{sent['id']}").json()["decision"]


def switch_to(page, language):
    page.locator(".menu summary").click()
    page.locator("[name=language]").select_option(language)
    with page.expect_navigation():
        page.locator("#preferences button").click()


def assert_intact(page):
    assert page.locator("main img, main script").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    shown = page.locator("main").inner_text()
    assert "\u202e" not in shown
    assert chr(0x301) * 7 not in shown


def test_a_moderator_signs_in_and_clears_the_queue_by_keyboard(page, api):
    texts = [f"{INSULT} {HOSTILE}", CHINESE_INSULT, "what a worthless moron you are"]
    sent = {each["text"]: each for each in (post(api, text) for text in texts)}
    page.locator(".menu summary").click()
    page.get_by_role("button", name="Sign out").click()
    enter(page, HTML, PASSWORD)

    def shown():
        start = page.locator(".post").first.inner_text()[:5]
        return next(each for text, each in sent.items() if text.startswith(start))

    press(page, "g")
    first = shown()
    page.keyboard.press("n")
    page.keyboard.type("are you sure? ")  # letters that would be shortcuts outside the field
    page.keyboard.insert_text(HOSTILE)
    page.keyboard.press("Escape")
    page.keyboard.press("2")
    press(page, "r")
    made = decision(api, first)
    assert (made["decision"], made["category"]) == ("remove", "hate")
    assert (made["note"], made["moderator"]) == (f"are you sure? {HOSTILE}", HTML)
    assert shown() != first

    press(page, "u")
    assert (shown(), decision(api, first)) == (first, None)
    assert_intact(page)
    press(page, "s")
    assert shown() != first
    press(page, "a")
    press(page, "a")
    page.locator(".excerpt").focus()
    press(page, "Enter")
    page.keyboard.press("n")
    page.keyboard.type("on second thoughts")
    press(page, "Control+Enter")
    expect(page.locator(".written").first).to_have_text("on second thoughts")
    press(page, "r")
    expect(page.get_by_text("The queue is clear.")).to_be_visible()
    outcomes = sorted(decision(api, each)["decision"] for each in sent.values())
    assert outcomes == ["approve", "approve", "remove"]


def test_an_appeal_overturns_a_block_and_browsing_overturns_an_allow(page, api):
    blocked, allowed = post(api, f"pineapple {HOSTILE}"), post(api, HARMLESS)
    assert blocked["verdict"]["action"] == "block"
    api.post(f"/v1/posts/{blocked['id']}/appeal", json={"reason": HOSTILE}).raise_for_status()
    report = {"reason": HOSTILE, "reporter": HOSTILE}
    api.post(f"/v1/posts/{blocked['id']}/report", json=report).raise_for_status()
    press(page, "g")
    expect(page.locator(".complaint").first).to_contain_text(HTML)
    assert_intact(page)
    press(page, "a")
    assert decision(api, blocked)["decision"] == "approve"

    visit(page, "Posts")
    page.keyboard.press("/")
    page.keyboard.type("lunch")
    press(page, "Enter")
    with page.expect_navigation():
        page.locator(".excerpt").click()
    press(page, "r")
    assert decision(api, allowed)["decision"] == "remove"


def test_an_admin_backtests_tries_a_text_and_invites(page, api):
    post(api, HARMLESS)
    visit(page, "Policy")
    candidate = page.get_by_label("Candidate")
    candidate.fill(HOSTILE)
    press(page, "Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("not valid TOML")
    expect(candidate).to_have_value(HOSTILE)
    candidate.fill("[policy]\ndenied_phrases = ['lunch']")
    page.get_by_label("reviews a day").fill("10")
    press(page, "Enter")
    expect(page.locator("#result")).to_contain_text(re.compile(r"allow\s+→\s+block\s+1"))
    expect(page.locator("pre")).to_contain_text("abuse = { review")

    visit(page, "Try a text")
    page.get_by_label("Channel").fill(HOSTILE)
    page.locator("textarea").fill(f"{INSULT} {HOSTILE}")
    press(page, "Control+Enter")
    expect(page.locator(".restored")).to_contain_text("you stupid idiot")
    assert_intact(page)

    visit(page, "People")
    page.locator("#user [name=communities]").check()
    page.get_by_role("button", name="Invite a user").click()
    link = page.locator("#secret").inner_text()
    with page.expect_navigation():
        page.get_by_role("button", name="Revoke").click()
    assert api.post("/v1/cases/claim").status_code == 401
    join(page, link, "mo")
    expect(page.locator("nav a")).to_have_count(4)


def test_every_page_holds_on_a_phone_in_chinese_and_blurred(page, api):
    post(api, HOSTILE, external_id="1")
    post(api, f"{INSULT} {HOSTILE * 50}", external_id="1")
    page.set_viewport_size({"width": 340, "height": 700})
    page.locator(".menu summary").click()
    page.get_by_label("Language").select_option("zh")
    page.get_by_label("Blur posts").check()
    page.get_by_role("button", name="Save").click()
    expect(page.locator("h1")).to_have_text("审核队列")
    for path in [*PAGES, "cases/2"]:
        assert page.goto(f"{api.base_url}/console/{path}").ok
        assert_intact(page)
        fields = "[...document.querySelectorAll('input:not([type=hidden]), select, textarea')]"
        assert page.evaluate(f"{fields}.every(field => field.labels.length || field.ariaLabel)")
    text = page.locator(".post").first
    expect(text).to_have_css("filter", re.compile("blur"))
    page.keyboard.press("b")
    expect(text).to_have_css("filter", "none")


def test_the_demo_has_cases_and_leaves_nothing_behind(page, home, monkeypatch):
    Path("temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(Path("temporary").resolve()))
    command = [*MODERATION, "serve", "--demo", "--port", str(free_port())]
    with process(command, stdout=subprocess.PIPE, text=True) as server:
        link = next(line.strip() for line in server.stdout if "/join/" in line)
        eventually(lambda: page.request.get(link).ok)
        join(page, link, "mo")
        expect(page.get_by_text("wave of 3")).to_be_visible()
    assert not home.exists()
    assert not list(Path("temporary").glob("moderation-*"))


def test_two_moderators_at_once(browser, page, api):
    visit(page, "People")
    click(page, "Invite a user")
    link = page.locator("#secret").inner_text()
    wave = [post(api, f"{INSULT}, {INSULT}, {name}", author=name) for name in ("ann", "bob", "cyd")]
    single = post(api, HARMLESS)
    api.post(f"/v1/posts/{single['id']}/report", json={"reason": "first"}).raise_for_status()
    with new_page(browser) as other:
        join(other, link, "mo")
        page.goto(f"{api.base_url}/console/cases/1")
        expect(page.locator(".wave output")).to_have_text("3")
        press(other, "g")
        expect(other.locator(".complaint")).to_contain_text("first")

        other.keyboard.press("n")
        other.keyboard.type("looks fine")
        other.keyboard.press("Escape")
        api.post(f"/v1/posts/{single['id']}/appeal", json={"reason": "second"}).raise_for_status()
        press(other, "a")
        expect(other.get_by_role("alert")).to_contain_text("changed since")
        expect(other.locator(".complaint")).to_have_count(2)
        press(other, "a")
        assert decision(api, single)["note"] == "looks fine"
        expect(other.get_by_role("status")).to_contain_text("Other moderators hold 3.")

        other.goto(f"{api.base_url}/console/cases/2")
        expect(other.get_by_role("status")).to_contain_text(f"{HTML} is working on this case")
        expect(other.get_by_role("button", name="Remove")).to_have_count(0)

        page.keyboard.press("x")
        for name in ("bob", "cyd"):
            page.locator(".wave label", has_text=name).locator("input").check()
        press(page, "r")
        expect(page.locator(".undo")).to_contain_text("You removed 2 posts")
        expect(page.locator(".post").first).to_contain_text("ann")
        assert [bool(decision(api, each)) for each in wave] == [False, True, True]


def test_nothing_typed_or_ticked_is_lost_to_a_key_a_language_or_a_sign_in(page, api):
    wave = [post(api, f"{INSULT}, {INSULT}, {name}", author=name) for name in ("ann", "bob", "cyd")]
    visit(page, "Policy")
    page.locator("textarea[name=text]").fill("# half a thought")
    switch_to(page, "zh")
    expect(page.locator("h1")).to_have_text("策略")
    expect(page.locator("textarea[name=text]")).to_have_value("# half a thought")

    page.goto(f"{api.base_url}/console/cases/1")
    innocent = page.locator(".wave label", has_text="bob").locator("input")
    innocent.uncheck()
    page.keyboard.press("Enter")
    page.keyboard.press("2")
    page.locator("textarea").fill(HOSTILE)
    switch_to(page, "en")
    expect(page.locator("textarea")).to_have_value(HOSTILE)

    with page.context.new_page() as tab:
        tab.goto(page.url)
        tab.locator(".menu summary").click()
        click(tab, "Sign out")
    press(page, "r")
    expect(page.get_by_role("alert")).to_contain_text("out of date")
    click(page, "Send it again")
    switch_to(page, "en")
    enter(page, HTML, PASSWORD)
    click(page, "Send it now")
    made = [decision(api, each) for each in wave]
    assert [each and (each["category"], each["note"]) for each in made] == [
        ("hate", HOSTILE),
        None,
        ("hate", HOSTILE),
    ]

    with page.expect_response(re.compile("/preferences")):
        page.keyboard.press("b")
    visit(page, "Posts")
    expect(page.locator(".excerpt").first).to_have_css("filter", re.compile("blur"))


def test_going_back_keeps_each_tick_on_its_own_post(page, api):
    names = ("ann", "bob", "cyd", "dan")
    wave = [post(api, f"{INSULT}, {INSULT},\n{name}", author=name) for name in names]
    page.goto(f"{api.base_url}/console/cases/1")
    assert page.locator(".post").first.inner_text().endswith(",\nann")
    page.locator(".wave label", has_text="cyd").locator("input").uncheck()
    page.keyboard.press("2")
    page.locator("textarea").fill("two\nlines")
    press(page, "Control+Enter")
    assert page.locator(".written").inner_text() == "two\nlines"
    page.locator("textarea").fill("unsaved")
    click(page, "All their posts", "link")
    api.post(f"/v1/posts/{wave[1]['id']}/report", json={"reason": "rude"}).raise_for_status()
    page.go_back()
    press(page, "r")
    made = [decision(api, each) for each in wave]
    removed = ("hate", "unsaved")
    outcomes = [each and (each["category"], each["note"]) for each in made]
    assert outcomes == [removed, None, None, removed]

    visit(page, "Try a text")
    page.locator("textarea").fill(INSULT)
    press(page, "Control+Enter")
    visit(page, "Posts")
    page.go_back()
    expect(page.locator("textarea")).to_have_value(INSULT)


def test_switching_language_keeps_a_policy_drafts_place_and_base(page, api):
    post(api, HARMLESS, community="games")
    page.goto(f"{api.base_url}/console/policy?community=games")
    page.locator("[name=denied_phrases]").fill("lunch")
    click(page, "Try the form")
    with page.context.new_page() as tab:
        tab.goto(f"{api.base_url}/console/policy")
        tab.locator("[name=denied_phrases]").fill("mango")
        click(tab, "Save the form")
    switch_to(page, "en")
    expect(page.locator("#as-form h2")).to_have_text("games")
    expect(page.locator("[name=denied_phrases]")).to_have_value("lunch")
    click(page, "Save the TOML")
    expect(page.get_by_role("alert")).to_contain_text("changed since you opened it")
