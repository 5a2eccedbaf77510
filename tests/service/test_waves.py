"""A wave is claimed, skipped, escalated and decided as one."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from moderation.domain.errors import ConflictError, NotFoundError
from moderation.domain.policy import Policy
from moderation.domain.review.cases import CaseKind
from moderation.domain.review.listings import Filters
from moderation.service.review import listings
from moderation.service.review.case_details import case_details
from moderation.store.review import cases, history
from tests.support.acts import (
    REMOVE,
    caller,
    drain,
    file,
    in_queue,
    read,
    review_as,
    reviewer,
    revision_id,
    seen,
    send,
)
from tests.support.samples import CHINESE_INSULT, HARMLESS, INSULT


@pytest.fixture
def wave(database, lenient):
    ids = send(database, *(f"{INSULT}, call 555 010{n}{'!' * n}" for n in range(4)))
    drain(database, lenient)
    return ids


def page(database, moderator, revision=None):
    """What the moderator finds ticked, at that revision or at their next case."""
    review = review_as(database, moderator)
    if not (revision := revision or review.move_on(Filters())):
        return {}
    review.take_up(revision)
    shown = case_details(database, moderator, revision, Policy())
    return {revision: shown.case.version} | {copy.id: copy.version for copy in shown.copies}


def decided(database, ids):
    return [bool(read(database, each).decision) for each in ids]


def test_a_wave_is_decided_and_undone_together_without_those_left_out(database, lenient, wave):
    others = send(database, CHINESE_INSULT) + send(database, INSULT + ", call", community="other")
    drain(database, lenient)
    mo = caller(database, "mo")
    assert sorted(map(len, listings.waiting(database, mo, Filters()).waves)) == [1, 1, 4]
    review, lead = review_as(database, mo), revision_id(database, wave[0])
    ticked = page(database, mo, lead)
    del ticked[lead]
    review.decide(ticked, REMOVE)
    assert decided(database, wave + others) == [0, 1, 1, 1, 0, 0]
    review.undo(min(ticked))
    assert not any(decided(database, wave))
    assert page(database, mo, min(ticked)).keys() == ticked.keys()
    with pytest.raises(ConflictError, match="no longer"):
        review.undo(min(ticked))


def test_of_moderators_who_start_at_once_one_gets_the_whole_wave(database, wave):
    moderators = [caller(database, name) for name in "abcd"]
    with ThreadPoolExecutor(4) as pool:
        pages = list(pool.map(lambda each: page(database, each), moderators))
    assert sorted(map(len, pages)) == [0, 0, 0, 4]


def test_opening_a_case_claims_its_wave(database, wave):
    first, second = caller(database, "first"), caller(database, "second")
    assert len(page(database, first, revision_id(database, wave[2]))) == 4
    late = page(database, second, revision_id(database, wave[1]))
    assert len(late) == 1
    with pytest.raises(ConflictError, match="another moderator"):
        review_as(database, second).decide(late, REMOVE)
    assert review_as(database, second).leftovers(Filters()) == (0, 0, 4)


def test_each_skipper_is_remembered_and_an_escalated_wave_stays_one(database, wave):
    *skippers, third = (caller(database, name) for name in "abc")
    for each in skippers:
        review_as(database, each).skip(page(database, each))
        assert page(database, each) == {}
    review = review_as(database, skippers[0])
    assert (page(database, skippers[0]), review.leftovers(Filters())) == ({}, (4, 0, 0))
    review_as(database, third).escalate(page(database, third))
    assert review.leftovers(Filters()) == (0, 4, 0)
    assert len(page(database, caller(database, "boss", "admin"))) == 4


def test_a_report_takes_a_post_out_of_its_wave_even_while_the_page_is_open(database, wave):
    mo, lead = caller(database, "mo"), revision_id(database, wave[0])
    file(database, wave[1], "appeal")
    ticked = page(database, mo, lead)
    assert len(ticked) == 3
    file(database, wave[2], "report")
    with pytest.raises(ConflictError, match="1 of the ticked"):
        review_as(database, mo).decide(ticked, REMOVE)
    assert not any(decided(database, wave))
    review_as(database, mo).decide(page(database, mo, lead), REMOVE)
    assert sorted(case.kinds[0] for case in in_queue(database)) == ["appeal", "report"]


def test_an_appeal_takes_the_top_post_out_of_its_wave(database, wave):
    mo, lead = caller(database, "mo"), revision_id(database, wave[0])
    assert len(page(database, mo, lead)) == len(wave)
    file(database, wave[0], "appeal")
    assert page(database, mo, lead).keys() == {lead}


def test_posts_that_a_rule_ties_together_are_one_wave_whatever_they_say(database, lenient):
    ids = send(database, HARMLESS, CHINESE_INSULT, "hello")
    drain(database, lenient)
    with database.writing() as db:
        posts = [history.latest_revision(db, each) for each in ids]
        new = [cases.NewCase(p, CaseKind.REVIEW, 0.5, w) for p, w in zip(posts, "aab", strict=True)]
        cases.open_cases(db, new, datetime.now(UTC), 24)
    assert page(database, caller(database, "mo"), posts[0].id).keys() == {posts[0].id, posts[1].id}


def test_a_wave_cannot_reach_into_another_community(database, lenient):
    ids = send(database, INSULT, community="a") + send(database, INSULT, community="b")
    drain(database, lenient)
    with pytest.raises(NotFoundError):
        reviewer(database, "mo", communities=("a",)).decide(seen(database, *ids), REMOVE)
    assert not any(decided(database, ids))
