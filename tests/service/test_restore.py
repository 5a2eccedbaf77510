"""A post that is approved comes back if any attempt to remove it may have worked."""

import asyncio

import pytest

from moderation.domain.deliveries import Task
from moderation.domain.platforms import Ability, Adapter, Message
from moderation.domain.policy import Policy
from moderation.service.deliver.dispatcher import Dispatcher
from moderation.service.submit.messages import submissions
from moderation.settings import Settings
from tests.support import acts

WATCHING = Settings(connections={"ours": {"platform": "noting"}})


class Noting(Adapter):
    abilities = frozenset({Ability.REMOVE, Ability.RESTORE})

    def __init__(self, meanwhile):
        self.calls, self.meanwhile = [], meanwhile

    async def remove(self, references):
        self.calls.append("remove")
        self.meanwhile()

    async def restore(self, references):
        self.calls.append("restore")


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
    dispatcher = Dispatcher(
        name="ours", adapter=adapter, database=database, settings=WATCHING, policy=Policy
    )

    def deliver():
        while asyncio.run(dispatcher.deliver_next([Task.REMOVE, Task.RESTORE])) is not None:
            pass

    acts.decide(review, database, post_id, "remove")
    undo_if("before")
    deliver()
    undo_if("after", "after a timeout")
    for _ in range(2):
        deliver()
        acts.decide(review, database, post_id, "approve")
    deliver()
    assert adapter.calls == ([] if undone == "before" else ["remove", "restore"])
