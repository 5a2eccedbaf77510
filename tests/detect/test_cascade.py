"""Which posts are restored, and what a disguise does to a score."""

from copy import copy
from dataclasses import replace

import pytest
from scipy.special import expit, logit

from moderation import Moderator
from moderation.settings import Settings
from tests.support.bundles import keyword_bundle
from tests.support.samples import CHINESE_HARMLESS, CHINESE_INSULT, HARMLESS, INSULT


def test_only_a_post_that_looks_plain_and_harmless_skips_the_restorer(moderator):
    model, given = copy(moderator._model), []
    model.restorer = copy(model.restorer)
    model.restorer.undo = lambda posts: given.extend(p.folded.original for p in posts) or posts
    suspect = [INSULT, CHINESE_INSULT, "see you t0m0rr0w", "see you at l u n c h", HARMLESS * 30]
    model.screen([HARMLESS, *suspect, CHINESE_HARMLESS])
    assert given == suspect


def test_a_disguise_counts_only_on_the_telling_word(tmp_path):
    bundle = keyword_bundle(tmp_path / "bundle", aimed_disguise={"en": 2})
    texts = ["lunch is silly", "l u n c h is silly", "lunch is s i l l y"]
    plain, astray, aimed = Moderator(Settings(model=bundle)).check(texts)
    assert plain.restored == astray.restored == aimed.restored
    assert (plain.score, astray.score) == pytest.approx((0.7, 0.7), abs=0.001)
    assert aimed.score == pytest.approx(expit(logit(0.7) + 2), abs=0.001)


def test_what_may_be_a_typo_adds_nothing_to_a_score_that_is_high_already(moderator):
    classifier = moderator._model.classifier
    texts = [f"you are a worthless {word}" for word in ("idiiot", "1d10t")]
    [[typo], [leet]] = classifier.assess(*moderator._model.screen(texts))
    assert (typo.keys, typo.aim) == (leet.keys, leet.aim)
    plain = classifier.lifted(replace(typo, aim=0))[0]
    assert classifier.lifted(typo)[0] == plain < classifier.lifted(leet)[0]
