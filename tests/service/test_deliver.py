"""When deliveries are due, with an adapter that only takes notes."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from moderation.domain.deliveries import Task
from moderation.domain.platforms import Ability, Adapter, BusyError, Message
from moderation.domain.policy import Policy
from moderation.service.deliver.dispatcher import ATTEMPTS, Dispatcher
from moderation.service.submit.messages import submissions
from moderation.settings import Settings
from moderation.store import schema
from tests.support import acts
from tests.support.samples import HARMLESS

OURS = Settings(connections={"ours": {"platform": "noting"}})


class Noting(Adapter):
    abilities = frozenset({Ability.REMOVE})
    calls, down = 0, False

    async def remove(self, references):
        self.calls += 1
        if self.down:
            raise BusyError("the platform is down")


@pytest.fixture
def adapter():
    return Noting(None, None)


@pytest.fixture
def deliver(database, adapter):
    dispatcher = Dispatcher(
        name="ours", adapter=adapter, database=database, settings=OURS, policy=Policy
    )

    def after(**passed):
        """Try the removal once so much time has passed, and return its row."""
        own = schema.deliveries.c.task == Task.REMOVE
        with database.writing() as db:
            due_at = db.execute(schema.deliveries.select().where(own)).one().due_at
            db.execute(schema.deliveries.update().values(due_at=due_at - timedelta(**passed)))
        asyncio.run(dispatcher.deliver_next([Task.REMOVE]))
        with database.reading() as db:
            return db.execute(schema.deliveries.select().where(own)).one()

    return after


@pytest.fixture
def removed(database, lenient):
    """The moderator who has just removed a post, with ten minutes to undo it, and its id."""
    message = Message(text=HARMLESS, id="1", reference={"message": 1})
    [post_id] = acts.submit(database, list(submissions(message, "ours", OURS)))
    acts.drain(database, lenient)
    review = acts.reviewer(database, "mo", undo_seconds=600)
    acts.decide(review, database, post_id, "remove")
    return review, post_id


def test_a_removal_waits_out_the_undo_delay(removed, adapter, deliver):
    assert (deliver(minutes=9).status, adapter.calls) == ("pending", 0)
    assert (deliver(minutes=1).status, adapter.calls) == ("done", 1)


def test_a_removal_that_is_undone_in_time_never_reaches_the_platform(
    database, removed, adapter, deliver
):
    review, post_id = removed
    review.undo(acts.revision_id(database, post_id))
    assert (deliver(minutes=10).status, adapter.calls) == ("dropped", 0)


def test_retries_wait_ever_longer_and_then_give_up(removed, adapter, deliver):
    adapter.down = True
    rows = [deliver(days=1) for _ in range(ATTEMPTS + 1)]
    assert [row.status for row in rows] == ["pending"] * (ATTEMPTS - 1) + ["failed"] * 2
    assert (adapter.calls, rows[-1].error) == (ATTEMPTS, "the platform is down")
    waits = [row.due_at - datetime.now(UTC) for row in rows[: ATTEMPTS - 1]]
    assert waits == sorted(waits)
    assert round(sum(waits, timedelta()) / timedelta(hours=1)) == 18
