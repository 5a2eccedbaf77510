"""The platform's mute follows the strikes, unless an admin has changed it there."""

import asyncio
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from moderation.domain.deliveries import LiftsMutesToChangeThem, Task
from moderation.domain.platforms import Ability, Adapter, Message
from moderation.domain.policy import Policy
from moderation.service.deliver.dispatcher import Dispatcher
from moderation.service.submit.messages import submissions
from moderation.settings import Settings
from moderation.store import schema
from tests.support import acts
from tests.support.samples import HARMLESS

OURS = Settings(connections={"ours": {"platform": "chat", "enforce": True}})
POLICY = Policy(denied_phrases=["pineapple"], rules={"flood": {"enabled": False}})


class Chat(Adapter):
    """Each act is followed by all the deliveries that are due."""

    abilities = frozenset({Ability.MUTE})

    def __init__(self, database, moderator):
        self.database, self.moderator, self.until, self.ids = database, moderator, None, {}
        self.review = acts.reviewer(database, "mo", undo_seconds=0)

    async def restricted_until(self, reference):
        return self.until

    async def mute(self, reference, until):
        self.until = until

    def minutes(self):
        return self.until and round((self.until - datetime.now(UTC)) / timedelta(minutes=1))

    def write(self, names, text="pineapple"):
        for name in names:
            sent = Message(text=f"{name} {text}", id=name, author="ann", reference={"id": name})
            [self.ids[name]] = acts.submit(self.database, list(submissions(sent, "ours", OURS)))
            acts.drain(self.database, self.moderator)
            self.deliver()

    def decide(self, name, outcome):
        acts.decide(self.review, self.database, self.ids[name], outcome)
        self.deliver()

    def fail_once(self, call):
        async def failing(*_):
            delattr(self, call)
            raise TimeoutError

        setattr(self, call, failing)

    def retry(self):
        with self.database.writing() as db:
            db.execute(schema.deliveries.update().values(due_at=datetime.now(UTC)))
        self.deliver()

    def deliver(self):
        dispatcher = Dispatcher(
            name="ours", adapter=self, database=self.database, settings=OURS, policy=Policy
        )
        while asyncio.run(dispatcher.deliver_next([Task.MUTE])) is not None:
            pass


class Forum(Chat, LiftsMutesToChangeThem):
    pass


@pytest.fixture
def chat(database, moderator):
    return Chat(database, moderator.under(POLICY))


def test_a_mute_that_an_admin_lifted_comes_back_only_with_a_new_strike(chat):
    chat.write("abcde")
    chat.write("f", HARMLESS)
    assert chat.minutes() == 1440
    chat.until = None
    for name, outcome in (("f", "approve"), ("a", "remove"), ("d", "remove"), ("e", "approve")):
        chat.decide(name, outcome)
        assert chat.until is None, (name, outcome)
    chat.write("b", "pineapple pie")
    assert chat.until is None
    chat.decide("f", "remove")
    assert chat.minutes() == 1440


@pytest.mark.parametrize("call", ["restricted_until", "mute"])
def test_a_retried_change_does_not_bring_back_a_mute_that_an_admin_lifted(chat, call):
    chat.write("abcde")
    chat.fail_once(call)
    chat.decide("a", "approve")
    chat.until = None
    chat.retry()
    assert chat.until is None


def test_nor_does_the_retry_for_a_strike_that_the_mute_covered(chat):
    chat.write("ab")
    chat.fail_once("mute")
    chat.write("cd")
    assert chat.minutes() == 60
    chat.until = None
    chat.retry()
    assert chat.until is None


def test_a_mute_that_did_not_arrive_is_sent_again(chat):
    chat.fail_once("mute")
    chat.write("abc")
    assert chat.until is None
    chat.retry()
    assert chat.minutes() == 10


def test_a_mute_is_shortened_in_one_call(chat):
    async def noted(reference, until):
        chat.until = until
        minutes.append(chat.minutes())

    chat.write("abcde")
    chat.mute, minutes = noted, []
    for name in "abc":
        chat.decide(name, "approve")
    assert minutes == [60, 10, None]


def test_a_change_that_ended_halfway_is_finished(database, moderator):
    async def only_lift(reference, until):
        forum.until = None
        del forum.mute
        raise TimeoutError

    forum = Forum(database, moderator.under(POLICY))
    forum.write("abcd")
    forum.mute = only_lift
    forum.decide("a", "approve")
    forum.retry()
    assert forum.minutes() == 10


def test_an_undone_approval_brings_the_mute_back(database, chat):
    chat.write("abc")
    chat.decide("a", "approve")
    assert chat.until is None
    chat.review.undo(acts.revision_id(database, chat.ids["a"]))
    chat.deliver()
    assert chat.minutes() == 10


@pytest.mark.parametrize("arrives", [True, False])
@pytest.mark.parametrize("lost", [0, 1])
def test_a_mute_is_lifted_although_an_answer_was_lost_as_it_was_shortened(chat, lost, arrives):
    async def losing(reference, until):
        is_lost = next(calls) == lost
        if arrives or not is_lost:
            chat.until = until
        if is_lost:
            raise TimeoutError

    chat.write("abc")
    with chat.database.writing() as db:  # the first mute runs out
        db.execute(schema.deliveries.update().values(muted_until=None))
    chat.until = None
    chat.write("d")
    chat.mute, calls = losing, count()
    chat.decide("a", "approve")
    chat.decide("b", "approve")
    chat.retry()
    assert chat.until is None


def test_a_burst_of_strikes_brings_one_mute(chat):
    async def counted(reference, until):
        chat.until = until
        ends.append(until)

    chat.mute, ends = counted, []
    chat.deliver = lambda: None
    chat.write("abcde")
    del chat.deliver
    chat.deliver()
    assert (len(ends), chat.minutes()) == (1, 1440)
    for name in "abc":
        chat.decide(name, "approve")
    assert chat.until is None
