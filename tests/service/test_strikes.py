"""A post earns at most one strike, and a mute rests on the strikes in force."""

from datetime import UTC, datetime, timedelta

import pytest

from moderation.domain.policy import Policy, Strikes
from moderation.service.reports.dashboard import dashboard
from moderation.store import schema
from tests.support.acts import (
    APPROVE,
    decide,
    drain,
    file,
    in_queue,
    read,
    reviewer,
    revision_id,
    send,
)
from tests.support.samples import CHINESE_INSULT, HARMLESS, INSULT


@pytest.fixture
def write(database, moderator):
    denying = moderator.under(Policy(denied_phrases=["pineapple"]))

    def send_and_judge(external_id, text="pineapple"):
        [post_id] = send(database, f"{external_id} {text}", author="ann", external_id=external_id)
        drain(database, denying)
        return read(database, post_id)

    return send_and_judge


def test_a_mute_comes_before_a_moderator_and_an_upheld_appeal_lifts_it(database, write):
    first, second = write("a"), write("b")
    assert (second.standing.muted_until, in_queue(database)) == (None, [])
    muting, further = write("c"), write("d")
    assert [(case.text, case.kinds) for case in in_queue(database)] == [(muting.text, ("mute",))]
    [elsewhere] = send(database, HARMLESS, author="ann", community="other")
    assert read(database, elsewhere).standing.strikes == 0

    review = reviewer(database, "mo")
    decide(review, database, further.id, "approve")
    assert read(database, first.id).standing == muting.standing
    review.decide_case(file(database, first.id, "appeal", reason="a fruit"), APPROVE)
    assert read(database, first.id).standing == second.standing
    assert dashboard(database, None, 1).overturned == (2, 2)
    review.undo(revision_id(database, first.id))
    decide(review, database, muting.id, "remove")
    assert read(database, first.id).standing == muting.standing, "neither made the mute longer"


def test_edits_add_no_strike_and_approving_the_last_text_lifts_the_first_ones(database, write):
    write("a"), write("b")
    muted = write("c").standing
    assert [write("c", text).standing for text in ("pineapple pie", HARMLESS)] == [muted] * 2
    post, review = write("c", HARMLESS), reviewer(database, "mo")
    review.decide_case(file(database, post.id, "appeal"), APPROVE)
    standing = read(database, post.id).standing
    assert (standing.strikes, standing.muted_until) == (2, None)


def test_an_approval_outlives_a_full_stop_and_other_edits_reopen_the_case(database, write):
    decide(reviewer(database, "mo"), database, write("a").id, "approve")
    post = write("a", "Pineapple.")
    assert (post.verdict.action, post.standing.strikes, in_queue(database)) == ("allow", 0, [])
    post = write("a", "pineapple.example")
    assert (post.verdict.action, post.standing.strikes, len(in_queue(database))) == ("block", 1, 1)


def test_a_post_approved_before_its_verdict_earns_no_strike(database, write):
    [post_id] = send(database, "a pineapple", author="ann", external_id="a")
    decide(reviewer(database, "mo"), database, post_id, "approve")
    assert (write("a").standing.strikes, in_queue(database)) == (0, [])


def test_a_new_bad_name_is_a_strike_after_the_last_ones_has_expired(database, moderator):
    review, long_ago = reviewer(database, "mo"), datetime.now(UTC) - timedelta(days=40)
    for name in (INSULT, CHINESE_INSULT):
        send(database, HARMLESS, author="ann", author_name=name)
        drain(database, moderator)
        name_id = review.claim().post_id
        decide(review, database, name_id, "remove")
        assert read(database, name_id).standing.strikes == 1
        with database.writing() as db:
            db.execute(schema.decisions.update().values(decided_at=long_ago))
        decide(review, database, name_id, "remove")
        assert read(database, name_id).standing.strikes == 0, "the same name renews nothing"


@pytest.mark.parametrize(
    ("steps", "strikes"),
    [
        ("Ann appeal", 0),
        ("Ann report", 1),
        ("Ann report Annie", 1),
        (f"{CHINESE_INSULT} appeal", 1),
    ],
)
def test_a_name_renews_the_strike_only_if_it_was_accused(database, moderator, steps, strikes):
    review, long_ago = reviewer(database, "mo"), datetime.now(UTC) - timedelta(days=40)
    send(database, HARMLESS, author="ann", author_name=INSULT)
    drain(database, moderator)
    name_id = review.claim().post_id
    decide(review, database, name_id, "remove")
    with database.writing() as db:
        db.execute(schema.decisions.update().values(decided_at=long_ago))
    for step in steps.split():
        if step in ("appeal", "report"):
            file(database, name_id, step)
        else:
            send(database, HARMLESS, author="ann", author_name=step)
            drain(database, moderator)
    decide(review, database, name_id, "remove")
    assert read(database, name_id).standing.strikes == strikes


def test_mutes_grow_and_then_stay():
    now, strikes = datetime.now(UTC), Strikes()
    ends = [strikes.muted_until(count, now, now) for count in range(2, 7)]
    minutes = [at and (at - now) / timedelta(minutes=1) for at in ends]
    assert minutes == [None, 10, 60, 1440, 1440]
    assert strikes.muted_until(3, now - timedelta(minutes=11), now) is None
