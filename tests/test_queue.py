"""The life of a stored post, on both databases."""

import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa

from moderation import Moderator
from moderation.domain.cases import Outcome
from moderation.domain.errors import ConflictError
from moderation.domain.keys import Role
from moderation.domain.posts import Submission
from moderation.service import access, review
from moderation.service.judge import judge_batch
from moderation.service.look_up import look_up
from moderation.service.submit import submit
from moderation.settings import QueueSettings, ReviewSettings, Settings
from moderation.store import cases, schema, work
from moderation.store.database import Database
from tests.samples import HARMLESS, INSULT, NEVER_BLOCK

QUEUE, REVIEW = QueueSettings(), ReviewSettings()


@pytest.fixture(scope="module")
def check():
    return Moderator(Settings(policy=NEVER_BLOCK)).check


def send(database, *texts, **fields):
    return submit(database, [Submission(text=text, **fields) for text in texts], lambda: None)


def drain(database, check, queue=QUEUE):
    while judge_batch(database, check, queue):
        pass


def person(database, name):
    return access.identify(database, access.create_key(database, name, Role.MODERATOR))


def count(database, table):
    with database.reading() as connection:
        return connection.scalar(sa.select(sa.func.count()).select_from(table))


def lease_and_die(database, seconds):
    now = datetime.now(UTC)
    with database.writing() as connection:
        return work.lease(connection, 100, now, now + timedelta(seconds=seconds))


def test_a_verdict_reads_back_as_it_was_made(database, check):
    before = datetime.now(UTC)
    [post_id] = send(database, INSULT, author="ann", community="games")
    assert look_up(database, post_id).verdict is None
    drain(database, check)
    post = look_up(database, post_id)
    assert [post.verdict] == check([INSULT])
    assert post.verdict.votes
    assert (post.status, post.author, post.community) == ("judged", "ann", "games")
    assert before <= post.received_at <= datetime.now(UTC)


def test_a_repeat_is_the_same_post_and_another_text_is_an_edit(database, check):
    ids = send(database, HARMLESS, HARMLESS, INSULT, external_id="7")
    ids += send(database, INSULT, HARMLESS, external_id="7")
    drain(database, check)
    [post_id] = set(ids)
    post = look_up(database, post_id)
    history = [(each.revision, each.text, each.verdict.action) for each in (*post.earlier, post)]
    assert history == [(1, HARMLESS, "allow"), (2, INSULT, "review"), (3, HARMLESS, "allow")]
    assert review.claim(database, person(database, "mo"), REVIEW) is None


def test_posts_differ_by_community_channel_or_lack_of_an_id(database):
    ids = send(database, "hi", "hi")
    for community, channel in [("a", "b"), ("b", "a"), ("ab", ""), ("", "ab")]:
        ids += send(database, "hi", external_id="1", community=community, channel=channel)
    assert len(set(ids)) == count(database, schema.revisions) == 6


def test_writers_at_once_store_each_post_and_edit_once(database):
    def write(writer):
        order = range(40) if writer % 2 else reversed(range(40))
        same = [Submission(text="same", external_id=str(number)) for number in order]
        return submit(
            database, [*same, Submission(text=f"{writer}", external_id="e")], lambda: None
        )

    with ThreadPoolExecutor(6) as pool:
        [edited] = {ids[-1] for ids in pool.map(write, range(12))}
    assert look_up(database, edited).revision == 12
    assert count(database, schema.revisions) == 40 + 12


def test_workers_at_once_judge_each_post_once(settings, database, check):
    send(database, *(f"post {number}" for number in range(120)))
    seen = []

    def counting(texts):
        seen.extend(texts)
        return check(texts)

    def worker(_):
        with closing(Database(settings)) as own:
            drain(own, counting, QueueSettings(batch_size=7))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(worker, range(4)))
    assert len(seen) == len(set(seen)) == count(database, schema.verdicts) == 120


def test_a_post_that_breaks_the_model_spoils_no_other(database, check, caplog):
    def fragile(texts):
        if "poison pill" in texts:
            raise RuntimeError(texts)
        return check(texts)

    ids = send(database, HARMLESS, "poison pill", HARMLESS)
    with caplog.at_level(logging.DEBUG):
        drain(database, fragile)
    assert [look_up(database, each).status for each in ids] == ["judged", "failed", "judged"]
    case = review.claim(database, person(database, "mo"), REVIEW)
    assert (case.post_id, case.verdict) == (ids[1], None)
    assert "RuntimeError" in caplog.text
    assert "poison pill" not in caplog.text


def test_a_post_that_kills_its_workers_goes_to_review(database, check):
    [post_id] = send(database, HARMLESS)
    for _ in range(QUEUE.attempts):
        assert lease_and_die(database, seconds=0)
    drain(database, check)
    post = look_up(database, post_id)
    assert post.status == "failed"
    assert post.case_id


def test_a_lease_holds_until_it_runs_out(database, check):
    [held] = send(database, HARMLESS)
    lease_and_die(database, seconds=600)
    [lapsed] = send(database, HARMLESS)
    lease_and_die(database, seconds=0)
    drain(database, check)
    assert [look_up(database, each).status for each in (held, lapsed)] == ["pending", "judged"]


def test_a_worker_that_outlives_its_lease_adds_nothing(database, check):
    send(database, INSULT)
    [revision] = lease_and_die(database, seconds=0).texts
    drain(database, check)
    with database.writing() as connection:
        work.record_verdicts(connection, {revision: check([INSULT])[0]}, datetime.now(UTC))
    assert count(database, schema.verdicts) == count(database, schema.cases) == 1


def test_long_posts_make_small_batches(database):
    send(database, *["x" * 20_000] * 3)
    lease = lease_and_die(database, seconds=60)
    assert (len(lease.texts), lease.more) == (1, True)


def test_moderators_at_once_never_share_a_case(database, check):
    ids = send(database, *[INSULT] * 20)
    drain(database, check)

    def take_all(moderator):
        return [
            case.post_id for case in iter(lambda: review.claim(database, moderator, REVIEW), None)
        ]

    with ThreadPoolExecutor(4) as pool:
        taken = list(pool.map(take_all, [person(database, name) for name in "abcd"]))
    assert sorted(post_id for each in taken for post_id in each) == sorted(ids)


def test_a_lapsed_claim_passes_on_and_its_decision_is_stale(database, check):
    [post_id] = send(database, INSULT)
    drain(database, check)
    slow, quick = person(database, "slow"), person(database, "quick")
    now = datetime.now(UTC)
    with database.writing() as connection:
        case = cases.claim_next(connection, slow.key_id, now, until=now)
    assert review.claim(database, quick, REVIEW).id == case.id
    with pytest.raises(ConflictError, match="another moderator"):
        review.decide(database, slow, case.id, Outcome.APPROVE, None)
    decision = review.decide(database, quick, case.id, Outcome.REMOVE, "rude")
    assert look_up(database, post_id).decision == decision


def test_an_edit_makes_a_decision_stale_and_gets_its_own_case(database, check):
    send(database, INSULT, external_id="1")
    drain(database, check)
    moderator = person(database, "mo")
    case = review.claim(database, moderator, REVIEW)
    send(database, INSULT + "!", external_id="1")
    with pytest.raises(ConflictError, match="edited"):
        review.decide(database, moderator, case.id, Outcome.APPROVE, None)
    drain(database, check)
    assert review.claim(database, moderator, REVIEW).text == INSULT + "!"
