from pathlib import Path

import pytest

from moderation.detect.resolved import NEVER
from moderation.domain.errors import ConfigError
from moderation.domain.policy import Policy
from moderation.settings import load_settings


def load(content):
    Path("moderation.toml").write_text(content, encoding="utf-8")
    return load_settings()


def test_one_value_changes_and_the_rest_stay(moderator):
    policy = load("\ufeff[policy.thresholds.profanity]\r\nreview = 0.8\r\n").policy
    levels = moderator.under(policy).resolved().levels
    assert levels == moderator.resolved().levels | {"profanity": (0.8, NEVER)}
    assert policy.version != Policy().version


def test_the_same_values_have_the_same_version_in_any_order():
    games = '[policy.communities.games]\ndenied_phrases = ["a", "b"]\nsample = 0.50\n'
    books = "[policy.communities.books]\nsample = 1\n"
    respelt = games.replace('"a", "b"', '"b", "a"').replace("0.50", "0.5")
    assert load(games + books).policy.version == load(books + respelt).policy.version
    assert load(games + books).policy.version != load(games).policy.version


def test_the_file_is_found_in_the_data_folder(home):
    home.mkdir()
    (home / "moderation.toml").write_text("[policy.vote]\nbudget = 7")
    assert load_settings().policy.vote.budget == 7


def test_variables_win_over_the_file(monkeypatch):
    monkeypatch.setenv("MODERATION_POLICY__VOTE__BUDGET", "9")
    monkeypatch.setenv("MODERATION_POLICY__THRESHOLDS__SPAM__REVIEW", "0.7")
    policy = load("[policy.vote]\nbudget = 7\nvariants = 2").policy
    assert (policy.vote.budget, policy.vote.variants) == (9, 2)
    assert policy.thresholds["spam"].review == 0.7


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[policy.thresholds.abuse]\nreview = 50", r"policy.thresholds.abuse.review: .*0 to 1"),
        ("[policy.thresholds.abuse]\nblock = true", r"abuse.block: .*0 to 1, or \"never\""),
        ("[policy.thresholds.abuse]\nblock = nan", r"abuse.block: .*0 to 1"),
        ("[policy.thresholds.hate]\nreview = 0.9\nblock = 0.6", r"hate: review .* at most block"),
        ("[policy.thresholds.spam]\nreveiw = 0.5", r"spam.reveiw: unknown key; .*review, block"),
        ("[policy.vote]\nword_ratio = 0", r"vote.word_ratio: .*greater than 0"),
        ("retention_days = true", "retention_days: Input should be a valid number"),
        ("[policy]\nsample = true", "policy.sample: Input should be a valid number"),
        ("[policy.strikes]\nmute_at = true", "mute_at: Input should be a valid number"),
        ("[policy.rules.flood]\nseconds = true", "seconds: Input should be a valid number"),
        ("[policy]\nsampel = 1", "sampel: unknown key; allowed here: .*, communities$"),
        ("[vote]\nbudget = 3", r"vote: unknown key; allowed here: .*policy"),
        ("[policy", r"not valid TOML.*line 1|not valid TOML.*end of document"),
    ],
)
def test_a_bad_value_is_refused_by_name(content, message):
    with pytest.raises(ConfigError, match=message):
        load(content)


@pytest.mark.parametrize(
    ("url", "cause"),
    [("sqs://user:hunter2@127.0.0.1", "should start"), ("redis://:hunter2/x@127.0.0.1", "percent")],
)
def test_a_refusal_does_not_show_a_password(monkeypatch, url, cause):
    monkeypatch.setenv("MODERATION_BROKER_URL", url)
    with pytest.raises(ConfigError, match=f"broker_url: {cause}") as refusal:
        load_settings()
    assert "hunter2" not in str(refusal.value)


def test_a_list_in_a_variable_is_json(monkeypatch):
    monkeypatch.setenv("MODERATION_POLICY__DENIED_PHRASES", '["a", "b"]')
    assert load_settings().policy.denied_phrases == ("a", "b")
    monkeypatch.setenv("MODERATION_POLICY__DENIED_PHRASES", "a,b")
    with pytest.raises(ConfigError, match="write a list or a table as JSON"):
        load_settings()


def test_a_named_file_must_exist(monkeypatch):
    monkeypatch.setenv("MODERATION_CONFIG", "absent.toml")
    with pytest.raises(ConfigError, match=r"absent\.toml: No such file"):
        load_settings()
