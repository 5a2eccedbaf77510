"""Claims, decisions and what follows from them, on both databases."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa

from moderation.domain.errors import ConflictError, ForbiddenError, NotFoundError, StoreError
from moderation.domain.policy import Policy, Strikes
from moderation.domain.review.cases import CaseKind, Choice, Complaint, Outcome, deadline
from moderation.domain.review.listings import Filters
from moderation.service.reports.dashboard import dashboard
from moderation.service.review import listings
from moderation.service.review.actions import Review
from moderation.service.review.case_details import case_details
from moderation.service.review.complaints import complain
from moderation.settings import Settings
from moderation.store.database import Database
from tests.support.acts import caller, drain, read, reviewer, revision_id, send
from tests.support.samples import CHINESE_INSULT, HARMLESS, INSULT

APPROVE, REMOVE = Choice(outcome=Outcome.APPROVE), Choice(outcome=Outcome.REMOVE)
DENYING = Policy(denied_phrases=["pineapple"])


def file(database, post_id, kind, **fields):
    platform = caller(database, f"platform {time.monotonic_ns()}", "platform")
    complaint = Complaint(kind=CaseKind(kind), **fields)
    return complain(database, platform, post_id, complaint, Settings())


def test_four_clients_at_once_never_share_a_case(settings, database, lenient):
    ids = send(database, *[INSULT] * 40)
    drain(database, lenient)

    def take_all(moderator):
        with closing(Database(settings)) as own:
            review = Review(own, moderator, Settings(), {})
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


def test_an_edit_makes_a_decision_stale_and_gets_its_own_case(database, lenient):
    send(database, INSULT, external_id="1")
    drain(database, lenient)
    review = reviewer(database, "mo")
    case = review.claim()
    send(database, INSULT + "!", external_id="1")
    with pytest.raises(ConflictError, match="edited"):
        review.decide_case(case.id, APPROVE)
    drain(database, lenient)
    assert review.claim().text == INSULT + "!"


def test_an_edit_after_approval_is_judged_again(database, lenient):
    [post_id] = send(database, INSULT, external_id="1")
    drain(database, lenient)
    review = reviewer(database, "mo")
    review.decide_case(review.claim().id, APPROVE)
    send(database, CHINESE_INSULT, external_id="1")
    drain(database, lenient)
    assert read(database, post_id).decision is None
    assert review.claim().text == CHINESE_INSULT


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
    first.skip(revision)
    assert first.move_on(Filters()) is None
    assert second.move_on(Filters()) == revision
    second.escalate(revision, 1, "unsure")
    assert second.move_on(Filters()) is None
    with pytest.raises(ForbiddenError, match="escalated"):
        second.decide(revision, 2, APPROVE, {})
    assert reviewer(database, "boss", "admin").move_on(Filters()) == revision


def test_a_wave_is_decided_and_undone_together(database, lenient):
    wave = send(database, *(f"{INSULT}, call 555 010{n}{'!' * n}" for n in range(4)))
    others = send(database, CHINESE_INSULT) + send(database, INSULT + ", call", community="other")
    drain(database, lenient)
    moderator = caller(database, "mo")
    groups = listings.waiting(database, moderator, Filters()).waves
    assert sorted(map(len, groups)) == [1, 1, 4]

    review, revision = Review(database, moderator, Settings(), {}), revision_id(database, wave[0])
    copies = case_details(database, moderator, revision, lenient.policy).wave
    review.decide(revision, 1, REMOVE, {copy.id: copy.version for copy in copies})
    assert [bool(read(database, each).decision) for each in wave + others] == [1, 1, 1, 1, 0, 0]
    review.undo(revision)
    assert not any(read(database, each).decision for each in wave)
    with pytest.raises(ConflictError, match="no longer"):
        review.undo(revision)


def test_strikes_mute_and_an_upheld_appeal_lifts_the_mute(database, moderator):
    ids = send(database, *(f"pineapple {n}" for n in range(3)), author="ann")
    [elsewhere] = send(database, HARMLESS, author="ann", community="other")
    drain(database, moderator.under(DENYING))
    standing = read(database, ids[0]).standing
    assert (standing.strikes, standing.muted_until > datetime.now(UTC)) == (3, True)
    assert read(database, elsewhere).standing.strikes == 0

    case_id, review = file(database, ids[0], "appeal", reason="a fruit"), reviewer(database, "mo")
    assert review.claim().kind == "appeal"
    review.decide_case(case_id, APPROVE)
    standing = read(database, ids[0]).standing
    assert (standing.strikes, standing.muted_until) == (2, None)
    assert dashboard(database, None, 1).overturned == (1, 1)
    review.undo(revision_id(database, ids[0]))
    assert read(database, ids[0]).standing.strikes == 3


def test_mutes_grow_and_then_stay():
    now, strikes = datetime.now(UTC), Strikes()
    lengths = [strikes.muted_until(count, now, now) for count in range(2, 7)]
    assert [at and (at - now) / timedelta(minutes=1) for at in lengths] == [
        None,
        10,
        60,
        1440,
        1440,
    ]
    assert strikes.muted_until(3, now - timedelta(minutes=11), now) is None


def test_a_report_reopens_a_case_once_for_each_reporter(database, moderator):
    [post_id] = send(database, HARMLESS)
    drain(database, moderator)
    review = reviewer(database, "mo")
    case_id = file(database, post_id, "report", reporter="bo")
    review.decide_case(review.claim().id, APPROVE)
    assert file(database, post_id, "report", reporter="bo") == case_id
    assert review.claim() is None
    file(database, post_id, "report", reporter="cy")
    with pytest.raises(ConflictError, match="changed since"):
        review.decide_case(case_id, REMOVE, seen=1)
    assert review.claim().id == case_id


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


def test_lists_are_filtered_and_searched_through_disguises(database, lenient):
    send(database, INSULT, "100% sure", community="a", author="ann")
    send(database, CHINESE_INSULT, community="b")
    drain(database, lenient)
    moderator = caller(database, "mo")

    def found(**filters):
        lines, _ = listings.browse(database, moderator, Filters(**filters), None)
        return [line.text for line in lines]

    assert found(search="IDIOT") == found(author="ann", action="review") == [INSULT]
    assert found(search="%") == found(action="allow") == ["100% sure"]
    assert found(community="b", category="abuse") == [CHINESE_INSULT]


def test_a_wave_cannot_reach_into_another_community(database, lenient):
    [own], [foreign] = send(database, INSULT, community="a"), send(database, INSULT, community="b")
    drain(database, lenient)
    review = reviewer(database, "mo", communities=("a",))
    with pytest.raises(NotFoundError):
        review.decide(revision_id(database, own), 1, REMOVE, {revision_id(database, foreign): 1})
    assert read(database, foreign).decision is None


@pytest.mark.parametrize("change", ["UPDATE audit SET actor = 'x'", "DELETE FROM audit"])
def test_the_audit_log_is_only_appended_to(database, change):
    caller(database, "mo")
    with pytest.raises(StoreError, match="only appended"), database.writing() as db:
        db.execute(sa.text(change))
