"""The linear classifier: what it learns, what it keeps, and its share in a score."""

from dataclasses import replace

import pytest
from scipy.special import expit, logit

from moderation import Moderator
from moderation.detect.classify.linear import features
from moderation.lab.training.data.examples import plain_example
from moderation.lab.training.stages.linear import anchored, fit_linear
from moderation.settings import Settings
from tests.support.bundles import keyword_bundle

NOUNS = ["lunch", "tea", "rain", "work", "chess", "home"]


def rows(template, label, **fields):
    examples = (plain_example(template.format(noun), [label]) for noun in NOUNS)
    return [replace(example, weight=5, **fields) for example in examples]


@pytest.fixture(scope="module")
def linear():
    unknown = rows("the {} is wibble", float("nan"))
    return fit_linear([*rows("{} is wibble", 1), *rows("{} is nice", 0), *unknown], None)


def test_it_learns_a_word_and_its_pieces(linear):
    word, piece, other = (linear.logit(["golf", "is", w]) for w in ("wibble", "wibbles", "nice"))
    assert word > piece > 0 > other


def test_going_on_from_it_keeps_what_no_new_row_holds(linear):
    later = fit_linear([*rows("such blorp {}", 1), *rows("such fine {}", 0)], linear)
    assert later.logit(["such", "blorp", "golf"]) > 0 > later.logit(["such", "fine", "golf"])
    keys = ["golf", "is", "wibble"]
    assert later.logit(keys) == pytest.approx(linear.logit(keys), abs=0.3)


def test_anchored_material_moves_no_score(linear):
    material = rows("{} is nice", 1, written=True)
    keys = ["tea", "is", "nice"]
    assert fit_linear(material, linear).logit(keys) > 0
    held = fit_linear(anchored(material, linear), linear)
    assert held.logit(keys) == pytest.approx(linear.logit(keys), abs=0.05)


def test_it_has_its_share_in_its_own_language_and_in_the_vote(tmp_path, linear):
    moderator = Moderator(Settings(model=keyword_bundle(tmp_path / "bundle", linear=linear)))
    keys, variant = ["silly", "is", "wibble"], ["silly", "is", "nice"]
    english, chinese = moderator.check([" ".join(keys), "你 silly"])
    expected = [(logit(0.7) + linear.logit(each)) / 2 for each in (keys, variant)]
    assert (english.score, chinese.score) == pytest.approx((expit(expected[0]), 0.7), abs=0.001)
    classifier = moderator._model.classifier
    [[window]] = classifier.first_pass([keys])
    assert classifier.variant_logits(window, [keys, variant]) == pytest.approx(expected, abs=0.001)


def test_the_buckets_of_a_stored_bundle_stay_where_they_are():
    buckets, value = features(["加", "vx", ":", "1234567", "noobs"])
    assert (len(buckets), sum(buckets), value) == (24, 12203363, 30**-0.5)
