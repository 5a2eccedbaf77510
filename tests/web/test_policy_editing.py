"""One policy in force, changed by the file, the console and the API."""

import os
import re
import time
from html import unescape
from pathlib import Path

import pytest

from moderation.service.policy.live import LivePolicy
from moderation.settings import load_settings
from tests.support.acts import bearer, drain, send
from tests.support.console import hidden_fields, words

ON_SQLITE = pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
FILE = Path("moderation.toml")
FIRST = "threads = 1  # one core\n[policy]\n# Ours.\ndenied_phrases = ['pineapple']\n"


def put(visitor, key, **body):
    return visitor.client.put("/v1/policy", json=body, headers=key)


def test_a_saved_policy_reaches_every_process_and_the_file(visitor, database, moderator):
    FILE.write_text(FIRST)
    key, worker = bearer(database, "admin"), LivePolicy(moderator, database)
    first = visitor.client.get("/v1/policy", headers=key).json()
    assert (first["source"], first["policy"]) == ("file", {"denied_phrases": ["pineapple"]})
    changed = first | {"policy": first["policy"] | {"rules": {"food": {"phrases": ["lunch"]}}}}
    saved = put(visitor, key, **changed).json()
    assert (saved["source"], saved["saved_by"]) == ("api", "admin")
    assert worker.policy().version == load_settings().policy.version == saved["version"]
    assert FILE.read_text().startswith(FIRST)
    assert put(visitor, key, **changed).status_code == 409
    for bad in ({"policy": {"sample": 7}}, {"toml": "threads = 2"}, {"toml": " "}, {}):
        assert put(visitor, key, **bad).status_code == 422
    assert (
        "only in the"
        in put(visitor, key, policy={"rules": {"a": {"phrases_file": str(FILE)}}}).text
    )
    assert put(visitor, bearer(database, "moderator"), policy={}).status_code == 403

    history = visitor.client.get("/v1/policy/history", headers=key).json()
    visitor.client.post(f"/v1/policy/history/{history[1]['number']}/restore", headers=key)
    assert worker.policy().version == load_settings().policy.version == first["version"]


@ON_SQLITE
def test_no_restart_brings_back_an_older_policy(visitor, database, moderator, monkeypatch):
    key = bearer(database, "admin")
    Path("copy.toml").write_text(FIRST)
    Path("bare.toml").write_text("threads = 1")
    FILE.write_text(FIRST)
    visitor.client.get("/v1/policy", headers=key)
    FILE.write_text("[policy]\nrules.own.phrases_file = 'own.txt'")
    Path("own.txt").write_text("tea")
    values = visitor.client.get("/v1/policy", headers=key).json()["policy"]
    monkeypatch.setattr(os, "access", lambda *_: False)  # as on a read-only mount
    time.sleep(0.05)
    version = put(visitor, key, policy=values | {"sample": 0.5}).json()["version"]
    for name in ("moderation.toml", "copy.toml", "bare.toml"):
        monkeypatch.setenv("MODERATION_CONFIG", name)
        assert LivePolicy(moderator, database).policy().version == version

    live = visitor.client.app_state["running"].live
    Path("own.txt").write_text("tea\nlunch")
    assert (live.policy().sample, live.moderator().check(["lunch"])[0].rules) == (0.5, ("own",))
    FILE.write_text(FIRST)
    assert (live.policy().denied_phrases, live.saved().source) == (("pineapple",), "file")


@ON_SQLITE
def test_an_admin_of_one_community_changes_only_that(visitor, database):
    FILE.write_text("[policy]\nsample = 0.1\ncommunities.other.sample = 0.2")
    key = bearer(database, "admin", "own")
    values = visitor.client.get("/v1/policy", headers=key).json()["policy"]
    assert values == {"sample": 0.1}
    for theirs in ({"sample": 0.3}, values | {"communities": {"other": {}}}):
        assert put(visitor, key, policy=theirs).status_code == 403
    assert put(visitor, key, policy=values | {"communities": {"own": {"sample": 0.4}}}).is_success
    assert {n: c.sample for n, c in load_settings().policy.communities.items()} == {
        "other": 0.2,
        "own": 0.4,
    }


def form_of(page, **typed):
    """What a browser would send of the form."""
    html = re.search(r'id="as-form".*?</form>', page.text, re.DOTALL)[0]
    fields = dict.fromkeys(re.findall(r'name="(rule_\w+)"', html), "")
    sent = {name: hidden_fields(page)[name] for name in ("base", "community")}
    text = re.search(r'<textarea name="text"[^>]*>(.*?)</textarea>', page.text, re.DOTALL)[1]
    return fields | sent | {"from_form": "true", "text": unescape(text), **typed}


@ON_SQLITE
def test_the_console_edits_tries_saves_and_restores(visitor, database, moderator):
    FILE.write_text(FIRST)
    visitor.join(database, "boss", "admin")
    live = visitor.client.app_state["running"].live
    page, first = visitor.get("/policy"), live.policy().version
    assert "read from the configuration" in words(page)
    send(database, "see you at lunch")
    drain(database, live.moderator())
    typed = {"rule_name": "food", "rule_phrases": "lunch\r\ntea", "rule_action": "block"}
    form = form_of(page, category="spam", review="0.7", block="never", **typed)
    tried = visitor.post("/policy", **form)
    assert re.search(r"allow → block 1", words(tried))
    assert (live.policy().version, "<bdi>food</bdi>" in tried.text) == (first, True)
    assert visitor.post("/policy", **form | {"review": "high", "save": "true"}).status_code == 422

    assert visitor.post("/policy", **form, save="true").status_code == 303
    assert load_settings().policy.written() == {
        "thresholds": {"spam": {"review": 0.7, "block": "never"}},
        "rules": {"food": {"phrases": ["lunch", "tea"], "action": "block"}},
    }
    assert "saved in the console by boss" in words(visitor.get("/policy"))
    assert '<option value="food"' in visitor.get("/posts").text
    assert visitor.post("/policy", **form, save="true").status_code == 409

    suggested = visitor.post("/policy", text="[policy]", reviews_a_day="5000")
    text = re.search(r'name="text" value="([^"]*)"', suggested.text)[1]
    visitor.post("/policy", text=unescape(text), save="true")
    assert live.policy().thresholds["abuse"].review is not None

    oldest = re.findall(r'name="number" value="(\d+)"', visitor.get("/policy").text)[1]
    visitor.post("/policy/restore", number=oldest)
    assert (live.policy().version, live.saved().source) == (first, "rollback")


@ON_SQLITE
def test_the_form_loses_nothing_that_was_written_or_typed(visitor, database):
    authors = "exempt_authors = [\n  1042, # the announcer\n  7,\n]\n"
    FILE.write_text(f"[policy]\n{authors}rules.new = {{ phrases = [], new_author = true }}")
    visitor.join(database, "boss", "admin")
    rule = {"rule_was": "new", "rule_name": "new", "rule_new_author": "true"}
    form = form_of(visitor.get("/policy"), exempt_authors="1042\n8", save="true", **rule)
    unnamed = visitor.post(
        "/policy", **form | {"rule_was": "", "rule_name": "", "rule_phrases": "tea"}
    )
    assert (unnamed.status_code, ">tea</textarea>" in unnamed.text) == (422, True)
    assert visitor.post("/policy", **form).status_code == 303
    policy = load_settings().policy
    assert (policy.exempt_authors, policy.at("", "").own["new"].has_lists) == (("1042", "8"), True)
    assert "1042, # the announcer" in FILE.read_text()


@ON_SQLITE
def test_the_form_shows_inherited_thresholds_and_no_other_communitys(visitor, database):
    FILE.write_text("[policy]\nthresholds.spam.review = 0.71")
    visitor.join(database, "boss", "admin", ("own",))
    assert 'placeholder="0.71"' in visitor.get("/policy?community=own").text
    assert visitor.get("/policy?community=other&channel=a").status_code == 403


@ON_SQLITE
def test_the_form_takes_many_rules_and_a_long_text(visitor, database):
    visitor.join(database, "boss", "admin")
    form, names = form_of(visitor.get("/policy")), [f"rule-{n}" for n in range(100)]
    form |= {key: [""] * len(names) for key in form if key.startswith("rule_")}
    form |= {"rule_name": names, "rule_phrases": names, "save": "true"}
    assert visitor.post("/policy", **form).status_code == 303
    assert list(visitor.client.app_state["running"].live.policy().written()["rules"]) == names
    long = "[policy]\n#" + "长" * 120_000
    assert visitor.post("/policy", text=long, save="true").status_code == 303
    assert visitor.post("/policy", **dict.fromkeys(names, "")).status_code == 400
