"""A post that is approved comes back if any attempt to remove it may have worked."""

import asyncio
from functools import partial

import pytest

from moderation.domain.deliveries import Task
from moderation.domain.platforms import Ability, Adapter, Message
from moderation.domain.policy import Policy
from moderation.service.deliver.dispatcher import Dispatcher
from moderation.service.submit.messages import submissions
from moderation.settings import Settings
from tests.support import acts

WATCHING = Settings(connections={"ours": {"platform": "noting"}})
ENFORCING = Settings(connections={"ours": {"platform": "noting", "enforce": True}})


class Noting(Adapter):
    abilities = frozenset({Ability.REMOVE, Ability.RESTORE})

    def __init__(self, meanwhile):
        self.calls, self.meanwhile = [], meanwhile

    async def remove(self, references):
        self.calls.append("remove")
        self.meanwhile()

    async def restore(self, references):
        self.calls.append("restore")


def deliver_all(database, adapter, settings):
    dispatcher = Dispatcher(
        name="ours", adapter=adapter, database=database, settings=settings, policy=Policy
    )
    while asyncio.run(dispatcher.deliver_next([Task.REMOVE, Task.RESTORE])) is not None:
        pass


@pytest.mark.parametrize("text", ["see you at lunch", "pineapple"])
@pytest.mark.parametrize("undone", ["before", "during", "after", "after a timeout"])
def test_a_removal_that_is_undone_is_restored_once(database, moderator, text, undone):
    message = Message(text=text, id="1", reference={"message": 1})
    [post_id] = acts.submit(database, list(submissions(message, "ours", WATCHING)))
    acts.drain(database, moderator.under(Policy(denied_phrases=["pineapple"])))
    review = acts.reviewer(database, "mo", undo_seconds=0)

    def undo_if(*moments):
        if undone in moments:
            review.undo(acts.revision_id(database, post_id))

    def meanwhile():
        undo_if("during")
        if undone == "after a timeout":
            raise TimeoutError

    adapter = Noting(meanwhile)
    deliver = partial(deliver_all, database, adapter, WATCHING)
    acts.decide(review, database, post_id, "remove")
    undo_if("before")
    deliver()
    undo_if("after", "after a timeout")
    for _ in range(2):
        deliver()
        acts.decide(review, database, post_id, "approve")
    deliver()
    assert adapter.calls == ([] if undone == "before" else ["remove", "restore"])


@pytest.mark.parametrize("undone", ["during", "after"])
@pytest.mark.parametrize("answered", [True, False])
def test_a_post_whose_approval_is_undone_is_removed_again(database, moderator, undone, answered):
    message = Message(text="pineapple", id="1", reference={"message": 1})
    [post_id] = acts.submit(database, list(submissions(message, "ours", ENFORCING)))
    acts.drain(database, moderator.under(Policy(denied_phrases=["pineapple"])))
    review = acts.reviewer(database, "mo", undo_seconds=0)

    def undo_if(moment):
        if undone == moment:
            review.undo(acts.revision_id(database, post_id))

    class Slow(Noting):
        async def restore(self, references):
            await super().restore(references)
            undo_if("during")
            if not answered:
                raise TimeoutError

    adapter = Slow(lambda: None)
    deliver_all(database, adapter, ENFORCING)
    acts.decide(review, database, post_id, "approve")
    deliver_all(database, adapter, ENFORCING)
    undo_if("after")
    deliver_all(database, adapter, ENFORCING)
    assert adapter.calls == ["remove", "restore", "remove"]
