"""Overrides, phrases, a changed file, and the backtest."""

from pathlib import Path

import pytest

from moderation.domain.errors import ConfigError
from moderation.domain.policy import Policy
from moderation.domain.review.cases import Choice, Outcome
from moderation.service.policy.backtest import backtest
from moderation.service.policy.live import LivePolicy
from moderation.service.policy.suggest import Goal
from moderation.settings import parse_settings
from tests.support.acts import drain, read, reviewer, send
from tests.support.samples import CHINESE_INSULT, HARMLESS, INSULT, NEVER_BLOCK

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


def test_a_channel_inherits_from_its_community_and_that_from_the_top():
    policy = policy_of(OVERRIDES)
    places = [("", ""), ("other", "kids"), ("games", "lobby"), ("games", "kids")]
    rules = [policy.rules_at(*place) for place in places]
    assert [each.thresholds["abuse"].block for each in rules] == [0.95, 0.95, "never", 0.3]
    assert [len(each.denied_phrases) for each in rules] == [1, 1, 2, 2]
    assert all(each.thresholds["profanity"].block == "never" for each in rules)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[policy.communities.a]\nthresholds.spam.block = 0.2", r"communities.a.thresholds.spam"),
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
    assert verdict.action == "block" or not found


def test_an_allowed_phrase_is_not_held_against_a_post_but_the_rest_is(moderator):
    texts = ["we played Stupid Idiot all night", "we played Stupid Idiot, you worthless moron"]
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
    file.write_text("")
    assert (live.policy().version, live.problem) == (Policy().version, None)


def test_a_backtest_agrees_with_judging_again(database, lenient):
    texts = [INSULT, CHINESE_INSULT, HARMLESS, "pineapple pizza", "anchovy pizza", "damn it"]
    places = [("", ""), ("games", "lobby"), ("games", "kids")]
    ids = [each for a, b in places for each in send(database, *texts, community=a, channel=b)]
    drain(database, lenient)
    review = reviewer(database, "mo")
    review.decide_case(read(database, ids[0]).case_id, Choice(outcome=Outcome.REMOVE))
    review.decide_case(read(database, ids[1]).case_id, Choice(outcome=Outcome.APPROVE))

    def run(candidate, goal=(), communities=None):
        return backtest(
            database, lenient, candidate, communities=communities, days=1, goal=Goal(*goal)
        )

    same = run(NEVER_BLOCK)
    assert (same.posts, same.changes, same.candidate) == (18, {}, same.stored)
    assert (same.removed, same.stored.removed_caught, same.stored.approved_flagged) == (1, 1, 1)
    assert run(NEVER_BLOCK, communities=("games",)).posts == 12

    candidate = policy_of(OVERRIDES)
    again = lenient.under(candidate)
    actions = [v.action for a, b in places for v in again.check(texts, community=a, channel=b)]
    assert run(candidate).candidate.actions == {a: actions.count(a) for a in same.stored.actions}

    suggestion = run(NEVER_BLOCK, (None, 6)).suggestion
    thresholds = {
        name: {"review": bar, "block": "never"} for name, bar in suggestion.review.items()
    }
    assert policy_of(run(Policy(), (0.5,)).suggestion.as_toml()).thresholds["abuse"].review <= 0.95
    assert run(Policy(thresholds=thresholds)).candidate.reviews_a_day == suggestion.reviews_a_day
    assert suggestion.reviews_a_day <= 6 < same.stored.reviews_a_day
