"""The bundle names the categories, and their traits bear on the decision."""

import json
from pathlib import Path

import pytest

from moderation import Category, Moderator
from moderation.detect.bundle.folder import Bundle
from moderation.domain.errors import BundleError, ConfigError
from moderation.domain.policy import Policy
from moderation.settings import Settings
from tests.support.bundles import NINE, SEVEN, keyword_bundle


@pytest.fixture
def keywords():
    return Moderator(Settings(model=keyword_bundle(Path("nine"))))


def test_a_verdict_has_the_bundles_categories_and_no_others(keywords, moderator):
    [verdict] = keywords.check(["her address"])
    assert list(verdict.scores) == list(NINE)
    assert (verdict.action, verdict.category, verdict.severity) == ("review", "doxxing", 0.891)
    [older] = keywords.using(Bundle(keyword_bundle(Path("seven"), SEVEN))).check(["her address"])
    assert (older.action, list(older.scores)) == ("allow", list(SEVEN))
    assert list(Category) == list(moderator.categories)


def test_files_label_any_category_and_an_adapted_bundle_keeps_its_own(run, keywords, monkeypatch):
    words = ["you", "are", "an", "feel", "see", "at", "the", "is", "it", "her", "will", "odd"]
    lines = [
        f"{word} {end},{harm},{harm},{harm}"
        for word in words
        for end, harm in (("zork", 1), ("lunch", 0))
    ]
    Path("rows.csv").write_text("\n".join(["text,harmful,labels.doxxing,labels.rude", *lines]))
    monkeypatch.setenv("MODERATION_MODEL", "nine")
    report = json.loads(run("evaluate", "rows.csv", "--json"))
    assert (list(report["categories"]), report["unassessed"]) == (["doxxing"], ["rude"])
    assert "no category rude" in run("train", "rows.csv", "--out", "adapted")
    adapted = keywords.using(Bundle(Path("adapted")))
    assert adapted.categories == keywords.categories
    assert adapted.check(["you zork"])[0].category == "doxxing"


def test_a_manifest_must_name_what_its_networks_score():
    path = keyword_bundle(Path("nine")) / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"categories": SEVEN}))
    with pytest.raises(BundleError, match="scores 9 categories, and its manifest names 7"):
        Moderator(Settings(model="nine"))


def test_a_misspelt_category_is_refused_and_a_missing_one_outlived():
    few = keyword_bundle(Path("few"), {"abuse": SEVEN["abuse"]})

    def load(**thresholds):
        return Moderator(
            Settings(model=few, policy={"communities": {"a": {"thresholds": thresholds}}})
        )

    with pytest.raises(ConfigError, match=r"thresholds\.abues: no such category; .* has abuse"):
        load(abues={"review": 0.1})
    older = load(spam={"review": 0}, politics={"review": 0, "optional": True})
    assert older.check(["lunch"], community="a")[0].action == "allow"


@pytest.mark.parametrize(
    ("text", "policy"),
    [
        ("i feel hopeless", {}),
        ("i feel hopeless", {"thresholds": {"self_harm": {"review": "never", "block": 0.2}}}),
        ("i feel hopeless", {"exempt_authors": ["ann"]}),
        ("i feel hopeless you idiot", {}),
        (
            "i feel hopeless you idiot",
            {"thresholds": {"self_harm": {"review": "never", "block": "never"}}},
        ),
        ("i feel hopeless at lunch", {"denied_phrases": ["lunch"]}),
        ("i feel hоpеlеss", {}),
    ],
)
def test_someone_who_needs_help_is_seen_first_and_never_blocked(keywords, text, policy):
    [verdict] = keywords.under(Policy(**policy)).check([text], author="ann")
    assert (verdict.action, verdict.category, verdict.severity) == ("review", "self_harm", 1)
    assert (verdict.needs_help, verdict.adversarial) == (True, False)


@pytest.mark.parametrize("text", ["damn it", "dаmn it"])
def test_what_the_policy_tolerates_has_slipped_past_nothing(keywords, text):
    tolerant = keywords.under(Policy(thresholds={"profanity": {"review": "never"}}))
    [verdict] = tolerant.check([text])
    assert (verdict.action, verdict.adversarial, verdict.scores["abuse"]) == ("allow", False, 0.4)


def test_a_verdict_is_filed_under_its_cause(keywords):
    policy = Policy(denied_phrases=["lunch"], thresholds={"abuse": {"review": 0.3, "block": 0.3}})
    verdicts = keywords.under(policy).check(["see you at lunch", "damn it", "lunch, idiot", ""])
    assert [each.category for each in verdicts] == ["denied-phrase", "abuse", "abuse", None]
    assert [reason.code for reason in verdicts[2].reason_codes] == ["denied_phrase", "threshold"]
    assert verdicts[2].reasons[1] == "abuse scores 0.99; block starts at 0.3"


def test_no_threshold_changes_what_is_measured(moderator):
    texts = ["you st*pid 1diot", "what a s1lly m0ve", "see you at lunch", "你这个傻*逼", "x " * 200]

    def measured(level):
        thresholds = {name: {"review": level, "block": "never"} for name in Category}
        found = moderator.under(Policy(thresholds=thresholds)).measure(texts)
        return [each._replace(evidence=(), poll=None) for each in found]

    assert measured(0) == measured(0.5) == measured("never")


def test_an_exempt_author_may_be_named_by_a_number(keywords):
    exempting = keywords.under(Policy(exempt_authors=[1042]))
    actions = [exempting.check(["idiot"], author=who)[0].action for who in (1042, "1042", 7)]
    assert actions == ["allow", "allow", "block"]
