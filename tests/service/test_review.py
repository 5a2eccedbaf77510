"""Claims, decisions and what follows from them, on both databases."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa

from moderation.domain.errors import ConflictError, ForbiddenError, StoreError
from moderation.domain.policy import Policy
from moderation.domain.review.cases import deadline
from moderation.domain.review.listings import Filters
from moderation.service.reports.dashboard import dashboard
from moderation.store.database import Database
from tests.support.acts import (
    APPROVE,
    REMOVE,
    caller,
    drain,
    read,
    review_as,
    reviewer,
    send,
)
from tests.support.samples import HARMLESS, INSULT


def test_four_clients_at_once_never_share_a_case(settings, database, lenient):
    ids = send(database, *[INSULT] * 40)
    drain(database, lenient)

    def take_all(moderator):
        with closing(Database(settings)) as own:
            review = review_as(own, moderator)
            return [case.post_id for case in iter(review.claim, None)]

    with ThreadPoolExecutor(4) as pool:
        taken = list(pool.map(take_all, [caller(database, name) for name in "abcd"]))
    assert sorted(post_id for each in taken for post_id in each) == sorted(ids)


def test_a_lapsed_claim_passes_on_and_its_decision_is_stale(database, lenient):
    [post_id] = send(database, INSULT)
    drain(database, lenient)
    slow, quick = reviewer(database, "slow", claim_seconds=0.1), reviewer(database, "quick")
    case = slow.claim()
    time.sleep(0.15)
    assert quick.claim().id == case.id
    with pytest.raises(ConflictError, match="another moderator"):
        slow.decide_case(case.id, APPROVE)
    decision = quick.decide_case(case.id, REMOVE)
    assert read(database, post_id).decision == decision


def test_a_graver_case_is_due_sooner_but_an_old_one_is_not_starved():
    now = datetime.now(UTC)
    assert deadline(now, 0.9, 24) < deadline(now, 0.5, 24)
    assert deadline(now - timedelta(hours=24), 0.0, 24) < deadline(now, 1.0, 24)


def test_a_threat_comes_before_swearing(database, lenient):
    texts = ["holy shit, what a goal", "I will find you and break your legs"]
    send(database, *texts)
    drain(database, lenient)
    assert [case.text for case in iter(reviewer(database, "mo").claim, None)] == texts[::-1]


def test_a_skipped_case_goes_to_others_and_an_escalated_one_to_admins(database, lenient):
    send(database, INSULT)
    drain(database, lenient)
    first, second = reviewer(database, "first"), reviewer(database, "second")
    revision = first.move_on(Filters())
    first.skip([revision])
    assert first.move_on(Filters()) is None
    assert second.move_on(Filters()) == revision
    second.escalate({revision: 1}, "unsure")
    assert second.move_on(Filters()) is None
    with pytest.raises(ForbiddenError, match="escalated"):
        second.decide({revision: 2}, APPROVE)
    assert reviewer(database, "boss", "admin").move_on(Filters()) == revision


def test_sampled_posts_estimate_the_misses(database, moderator):
    send(database, HARMLESS, HARMLESS + " too")
    send(database, INSULT, author="boss")
    drain(database, moderator.under(Policy(sample=1, exempt_authors=["boss"])))
    review = reviewer(database, "mo")
    assert dashboard(database, None, 1).queue_ages[0] == 2
    for choice in (APPROVE, REMOVE):
        review.decide_case(review.claim().id, choice)
    board = dashboard(database, None, 2)
    assert (board.missed, list(board.by_day.values())) == ((1, 2), [[0, 0, 0], [3, 0, 0]])


@pytest.mark.parametrize("change", ["UPDATE audit SET actor = 'x'", "DELETE FROM audit"])
def test_the_audit_log_is_only_appended_to(database, change):
    caller(database, "mo")
    with pytest.raises(StoreError, match="only appended"), database.writing() as db:
        db.execute(sa.text(change))
