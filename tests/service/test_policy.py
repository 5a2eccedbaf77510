"""Overrides, phrases, and a changed file."""

from pathlib import Path

import pytest

from moderation.detect.resolved import NEVER
from moderation.domain.errors import ConfigError
from moderation.domain.policy import Policy
from moderation.domain.saved_policy import Source
from moderation.service.policy.edit import PolicyEditor
from moderation.service.policy.file import PolicyFile
from moderation.service.policy.live import LivePolicy
from moderation.settings import load_settings, parse_settings
from tests.support.acts import caller

OVERRIDES = """
[policy]
denied_phrases = ["pineapple"]
[policy.communities.games]
thresholds.abuse = { review = "never", block = "never" }
denied_phrases = ["anchovy"]
channels.kids.thresholds.abuse = { review = 0.2, block = 0.3 }
"""


def policy_of(text):
    return parse_settings(text, "the file").policy


def test_a_channel_inherits_from_its_community_and_that_from_the_top(moderator):
    under = moderator.under(policy_of(OVERRIDES))
    places = [("", ""), ("other", "kids"), ("games", "lobby"), ("games", "kids")]
    found, usual = [under.resolved(*place) for place in places], moderator.categories["abuse"].block
    assert [each.levels["abuse"].block for each in found] == [usual, usual, NEVER, 0.3]
    assert [len(each.local.denied_phrases) for each in found] == [1, 1, 2, 2]
    assert all(each.levels["profanity"].block == NEVER for each in found)


def test_a_bundles_default_gives_way_to_the_operators_threshold(moderator):
    policy = Policy(thresholds={"abuse": {"review": 0.9999}, "spam": {"block": 0.01}})
    levels = moderator.under(policy).resolved().levels
    assert (levels["abuse"], levels["spam"]) == ((0.9999, 0.9999), (0.01, 0.01))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            "[policy]\nthresholds.spam.review = 0.5\ncommunities.a.thresholds.spam.block = 0.2",
            r"communities.a.thresholds.spam",
        ),
        ("[policy.communities.a.channels.b]\nsampel = 1", r"b.sampel: unknown key; .*sample"),
        ("[policy]\ndenied_phrases = [' ']", r"denied_phrases.0: .*at least 1"),
        ("[policy]\ndenied_phrases = 'one'", r"denied_phrases: "),
    ],
)
def test_a_bad_override_is_refused_by_name(text, cause):
    with pytest.raises(ConfigError, match=cause):
        policy_of(text)


@pytest.mark.parametrize(
    ("phrase", "text", "found"),
    [
        ("pineapple", "PINEAPPLE pizza", True),
        ("pineapple", "p1n3apple pizza", True),
        ("pineapple", "p i n e a p p l e pizza", True),
        ("pineapple", "pine.apple pizza", True),
        ("pineapple", "рineаpple pizza", True),
        ("pineapple", "pineeeapple pizza", True),
        ("pine", "pineapple pizza", False),
        ("ass", "as good as a class", False),
        ("green tea", "Green  tea, please", True),
        ("green tea", "the green team", False),
        ("菠萝披萨", "来一份菠*萝*披*萨", True),
        ("菠萝披萨", "来一份菠蘿披薩", True),
        ("菠萝披萨", "来一份波罗披萨", True),
        ("菠萝披萨", "菠萝，披萨都要", False),
    ],
)
def test_a_denied_phrase_is_found_through_disguises_as_whole_words(moderator, phrase, text, found):
    [verdict] = moderator.under(Policy(denied_phrases=[phrase])).check([text])
    assert verdict.denied_phrases == ((phrase,) if found else ())
    assert (verdict.category == "denied-phrase") == found


def test_an_allowed_phrase_is_not_held_against_a_post_but_the_rest_is(moderator):
    texts = ["who wants to play Stupid Idiot", "we played Stupid Idiot, you worthless moron"]
    assert all(verdict.flagged for verdict in moderator.check(texts))
    policy = Policy(allowed_phrases=["stupid idiot"], denied_phrases=["idiot"])
    verdicts = moderator.under(policy).check(texts)
    assert [(v.flagged, v.denied_phrases) for v in verdicts] == [(False, ()), (True, ())]


def test_a_change_takes_effect_and_a_broken_file_keeps_the_last_good_policy(database, moderator):
    file = Path("moderation.toml")
    live = LivePolicy(moderator, database)
    assert live.moderator().check(["pineapple"])[0].action == "allow"
    file.write_text(OVERRIDES)
    [verdict] = live.moderator().check(["pineapple"])
    assert (verdict.action, verdict.policy_version) == ("block", policy_of(OVERRIDES).version)

    file.write_text("[policy]\nsample = 7")
    for process in (live, LivePolicy(moderator, database)):
        assert process.policy().version == verdict.policy_version
        assert "policy.sample" in process.problem
    file.unlink()
    assert live.policy().version == verdict.policy_version
    for content, cause in (("\n", "is empty"), ("[policy.thresholds.spma]", "no such category")):
        file.write_text(content)
        assert live.policy().version == verdict.policy_version
        assert cause in live.problem
    file.write_text("[policy]")
    assert (live.policy().version, live.problem) == (Policy().version, None)


def test_the_demo_leaves_the_file_alone(database, moderator):
    Path("moderation.toml").write_text(OVERRIDES)
    live, practice = LivePolicy(moderator, database, rewrites_file=False), Policy(sample=0.5)
    assert live.replace(lambda _: (practice, None), Source.CONSOLE, "ann").policy.sample == 0.5
    assert Path("moderation.toml").read_text() == OVERRIDES


def test_a_policy_whose_list_is_gone_is_not_written_into_the_file(database, moderator):
    Path("words.txt").write_text("moon bet")
    Path("moderation.toml").write_text("[policy.rules.own]\nphrases_file = 'words.txt'")
    live = LivePolicy(moderator, database)
    earlier = live.policy()
    live.replace(lambda _: (Policy(), None), Source.CONSOLE, "ann")
    Path("words.txt").unlink()
    live.replace(lambda _: (earlier, None), Source.ROLLBACK, "ann")
    assert LivePolicy(moderator, database).policy().version == earlier.version
    assert not load_settings().policy.files_named


def test_a_rule_with_a_list_file_can_be_switched_off_and_on_again(database, moderator):
    Path("words.txt").write_text("moon bet")
    Path("moderation.toml").write_text("[policy.rules.own]\nphrases_file = 'words.txt'")
    live = LivePolicy(moderator, database)
    editor, found = PolicyEditor(database, live, caller(database, "ann", "admin")), []
    for enabled in (False, True):
        Path("words.txt").write_text("tea" if enabled else "moon bet")
        rules = {"own": {"phrases_file": "words.txt", "enabled": enabled}}
        editor.save({"rules": rules}, None, None, Source.CONSOLE)
        found.append([each.rules for each in live.moderator().check(["moon bet", "tea"])])
    assert found == [[(), ()], [(), ("own",)]]


def test_writing_the_file_rereads_no_list_that_it_names_already(monkeypatch):
    Path("words.txt").write_text("moon bet")
    Path("moderation.toml").write_text("[policy.rules.own]\nphrases_file = 'words.txt'")
    file = PolicyFile()
    policy = file.read().policy
    monkeypatch.setattr("moderation.settings.entries_in", lambda *_: pytest.fail("it was read"))
    assert file.write(policy)
