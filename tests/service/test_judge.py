"""The life of a stored post, on both databases."""

import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from moderation.domain.posts import Submission
from moderation.service.judge.record import record
from moderation.service.judge.steps import judge
from moderation.settings import QueueSettings, Settings
from moderation.store import schema
from moderation.store.database import Database
from moderation.store.judge import judge_queue
from tests.support.acts import count, drain, read, reviewer, send, submit, watched
from tests.support.samples import HARMLESS, INSULT


def lease_and_die(database, seconds):
    now = datetime.now(UTC)
    with database.writing() as db:
        return judge_queue.lease(
            db, 100, now, now + timedelta(seconds=seconds), judge_queue.Turns()
        )


def test_a_verdict_reads_back_as_it_was_made(database, lenient):
    before = datetime.now(UTC)
    [post_id] = send(database, INSULT, author="ann", community="games")
    assert read(database, post_id).verdict is None
    drain(database, lenient)
    post = read(database, post_id)
    assert [post.verdict] == lenient.check([INSULT])
    assert post.verdict.votes
    assert (post.status, post.author, post.community) == ("judged", "ann", "games")
    assert before <= post.received_at <= datetime.now(UTC)


def test_a_repeat_is_the_same_post_and_another_text_is_an_edit(database, lenient):
    ids = send(database, HARMLESS, HARMLESS, INSULT, external_id="7")
    ids += send(database, INSULT, HARMLESS, external_id="7")
    drain(database, lenient)
    [post_id] = set(ids)
    post = read(database, post_id)
    history = [(each.revision, each.text, each.verdict.action) for each in (*post.earlier, post)]
    assert history == [(1, HARMLESS, "allow"), (2, INSULT, "review"), (3, HARMLESS, "allow")]
    # With no `sent_at` the last text may be a late retry, so a moderator still sees the insult.
    assert reviewer(database, "mo").claim().post_id == post_id


def test_posts_differ_by_community_channel_or_lack_of_an_id(database):
    ids = send(database, "hi", "hi")
    for community, channel in [("a", "b"), ("b", "a"), ("ab", ""), ("", "ab")]:
        ids += send(database, "hi", external_id="1", community=community, channel=channel)
    assert len(set(ids)) == count(database, schema.revisions) == 6


def test_writers_at_once_store_each_post_and_edit_once(database):
    def write(writer):
        order = range(40) if writer % 2 else reversed(range(40))
        same = [Submission(text="same", external_id=str(number)) for number in order]
        return submit(database, [*same, Submission(text=f"{writer}", external_id="e")])

    with ThreadPoolExecutor(6) as pool:
        [edited] = {ids[-1] for ids in pool.map(write, range(12))}
    assert read(database, edited).revision == 12
    assert count(database, schema.revisions) == 40 + 12


def test_workers_at_once_judge_each_post_once(settings, database, lenient):
    send(database, *(f"post {number}" for number in range(120)))
    seen = []

    def worker(_):
        with closing(Database(settings)) as own:
            drain(own, watched(lenient, seen.extend), batch_size=7)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(worker, range(4)))
    assert len(seen) == len(set(seen)) == count(database, schema.verdicts) == 120


@pytest.mark.parametrize("sent", [["poison pill"], ["poison", "pill"]])
def test_a_post_that_breaks_the_model_spoils_no_other(database, lenient, caplog, sent):
    def fragile(texts):
        if "poison pill" in texts:
            raise RuntimeError(texts)

    ids = send(database, HARMLESS) + send(database, *sent, author="ann")[-1:]
    ids += send(database, HARMLESS)
    with caplog.at_level(logging.DEBUG):
        drain(database, watched(lenient, fragile))
    assert [read(database, each).status for each in ids] == ["judged", "failed", "judged"]
    case = reviewer(database, "mo").claim()
    assert (case.post_id, case.verdict) == (ids[1], None)
    assert "RuntimeError" in caplog.text
    assert "poison pill" not in caplog.text


def test_a_post_that_kills_its_workers_goes_to_review(database, lenient):
    [post_id] = send(database, HARMLESS)
    for _ in range(QueueSettings().attempts):
        assert lease_and_die(database, seconds=0)
    drain(database, lenient)
    post = read(database, post_id)
    assert post.status == "failed"
    assert post.case_id


def test_a_lease_holds_until_it_runs_out(database, lenient):
    [held] = send(database, HARMLESS)
    lease_and_die(database, seconds=60)
    [lapsed] = send(database, HARMLESS)
    lease_and_die(database, seconds=0)
    drain(database, lenient)
    assert [read(database, each).status for each in (held, lapsed)] == ["pending", "judged"]


def test_a_worker_that_outlives_its_lease_adds_nothing(database, lenient):
    send(database, INSULT)
    [revision] = lease_and_die(database, seconds=0).revisions
    [judged] = judge(database, lenient, [revision])
    drain(database, lenient)
    with database.writing() as db:
        record(
            db,
            {revision: judged},
            lenient.policy,
            datetime.now(UTC),
            Settings(),
        )
    assert count(database, schema.verdicts) == count(database, schema.cases) == 1
    with database.reading() as db:
        assert db.scalar(schema.tallies.select().with_only_columns(schema.tallies.c.posts)) == 1


def test_long_posts_make_small_batches(database):
    send(database, *["x" * 20_000] * 3)
    lease = lease_and_die(database, seconds=60)
    assert (len(lease.revisions), lease.more) == (1, True)
