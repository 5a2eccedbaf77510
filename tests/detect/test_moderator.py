import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moderation import Category, ModerationError, Moderator
from moderation.detect.bundle.folder import SHIPPED_BUNDLE
from moderation.detect.windows import WINDOW_WORDS, windows
from moderation.domain.errors import BundleError
from moderation.domain.policy import Policy
from moderation.settings import Settings
from tests.support.samples import CHINESE_HARMLESS, CHINESE_INSULT, HARMLESS, INSULT

MIXED_BAG = [INSULT, CHINESE_INSULT, HARMLESS, CHINESE_HARMLESS, "", "ok", "go away " * 90, "滚"]


def under(**policy):
    return Moderator(Settings(policy=policy))


def stretches(text, verdict, kind):
    return [text[span.start : span.end] for span in verdict.spans if span.kind == kind]


def test_a_verdict_explains_itself(moderator):
    text = "well, \u200b||you|| are an 1d\u200bi0t today"
    [verdict] = moderator.check([text])
    assert verdict.action in ("review", "block")
    assert verdict.restored == "well, you are an idiot today"
    assert list(verdict.scores) == list(Category)
    assert verdict.scores["abuse"] == verdict.score
    assert stretches(text, verdict, "disguise") == ["1d\u200bi0t"]
    assert "1d\u200bi0t" in stretches(text, verdict, "evidence")
    assert verdict.reasons[0].startswith("abuse scores")
    assert text[verdict.votes[0].start : verdict.votes[0].end] == "1d\u200bi0t"
    assert verdict.vote_ratio == max(vote.dissent / vote.total for vote in verdict.votes)


def test_a_plain_harmless_post_needs_no_vote(moderator):
    for text in (HARMLESS, CHINESE_HARMLESS, ""):
        [verdict] = moderator.check([text])
        assert (verdict.action, verdict.restored, verdict.vote_ratio) == ("allow", text, None)
        assert (verdict.adversarial, verdict.spans, verdict.reasons) == (False, (), ())


def test_a_verdict_does_not_depend_on_its_batch(moderator):
    alone = [moderator.check([text])[0] for text in MIXED_BAG]
    assert moderator.check(MIXED_BAG * 9) == alone * 9
    assert moderator.check(reversed(MIXED_BAG)) == alone[::-1]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(moderator.check, [MIXED_BAG] * 8)) == [alone] * 8


@settings(max_examples=60)
@given(st.lists(st.sampled_from([*MIXED_BAG[:4], " ", "*", "女干", "sb"]) | st.text(max_size=9)))
def test_any_text_gets_a_well_formed_verdict(moderator, parts):
    text = "".join(parts)
    [verdict, _] = moderator.check([text, INSULT])
    assert all(0 <= score <= verdict.score <= 1 for score in verdict.scores.values())
    assert all(0 <= each.start < each.end <= len(text) for each in (*verdict.spans, *verdict.votes))
    assert moderator.check([text]) == [verdict]


@given(st.integers(0, 1000))
def test_windows_cover_every_word(length):
    found = windows(length)
    assert {place for window in found for place in window} == set(range(length))
    assert all(len(window) == min(length, WINDOW_WORDS) for window in found)


@pytest.mark.parametrize("before", [0, 9, 10, 13, 200])
def test_an_insult_is_found_anywhere_in_a_long_post(moderator, before):
    filler = "The garden looks lovely today. "
    text = f"{filler * before}You are a w0rthless m0ron. {filler * (200 - before)}"
    [verdict] = moderator.check([text])
    assert verdict.flagged
    assert stretches(text, verdict, "disguise") == ["w0rthless", "m0ron"]


def test_thresholds_decide():
    def action(**thresholds):
        policy = {"thresholds": dict.fromkeys(Category, thresholds), "vote": {"enabled": False}}
        return under(**policy).check([INSULT])[0].action

    assert action(review=0.2, block=0.3) == "block"
    assert action(review=0.2, block="never") == "review"
    assert action(review="never", block="never") == "allow"


def test_the_vote_keeps_to_its_settings():
    assert under(vote={"enabled": False}).check([INSULT])[0].vote_ratio is None
    [verdict] = under(vote={"budget": 3, "word_ratio": 1}).check([INSULT])
    assert sum(vote.total for vote in verdict.votes) == 3


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        ("hello", "list of texts"),
        (["ok", None], r"texts\[1\].*NoneType"),
        (["x" * 65_537], "65,536"),
    ],
)
def test_bad_input_is_refused_with_its_cause(moderator, texts, cause):
    with pytest.raises(ModerationError, match=cause):
        moderator.check(texts)


def test_the_shipped_bundle_is_small_and_holds_no_pickle_or_path():
    files = list(SHIPPED_BUNDLE.iterdir())
    assert {path.suffix for path in files} == {".json", ".npz", ".onnx"}
    assert max(path.stat().st_size for path in files) < 50e6
    assert sum(path.stat().st_size for path in files) < 80e6
    assert not any(b"site-packages" in path.read_bytes() for path in files)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("classifier.onnx", "junk", r"classifier\.onnx is damaged"),
        ("manifest.json", "[]", r"manifest\.json is damaged"),
        ("manifest.json", json.dumps({"format": 1}), "files: Field required"),
        ("manifest.json", json.dumps({"format": 99}), "format 99.*upgrade moderation"),
    ],
)
def test_a_bad_bundle_is_refused(tmp_path, name, content, cause):
    folder = shutil.copytree(SHIPPED_BUNDLE, tmp_path / "bundle")
    (folder / name).write_text(content)
    with pytest.raises(BundleError, match=cause):
        Moderator(Settings(model=folder))


@pytest.mark.parametrize(
    ("text", "restored"),
    [
        ("這個東西很好用，謝謝", "這個東西很好用，謝謝"),
        ("網上堵搏平台歡迎你", "網上賭博平台歡迎你"),
        ("網上堵搏平台，欢迎註冊領取獎金，稳賺", "网上赌博平台，欢迎注册领取奖金，稳赚"),
        ("這個東西很好用，謝謝 [爱你]", "這個東西很好用，謝謝 [爱你]"),
        ("这个东西还没发貨", "这个东西还没发货"),
    ],
)
def test_restoring_keeps_the_writers_script(moderator, text, restored):
    assert moderator.check([text])[0].restored == restored


def test_a_disguised_post_just_under_a_threshold_goes_to_review(moderator):
    texts = ["what a s1lly m0ve, you g00se", "what a silly move, you goose"]
    scores = [verdict.score for verdict in moderator.check(texts)]
    bar = max(scores) + 0.02
    thresholds = {category: {"review": bar, "block": "never"} for category in Category}
    for odds, actions in ((1000, ["review", "allow"]), (1, ["allow", "allow"])):
        policy = Policy(thresholds=thresholds, vote={"disguise_odds": {"en": odds}, "doubt": 1})
        assert [verdict.action for verdict in moderator.under(policy).check(texts)] == actions
