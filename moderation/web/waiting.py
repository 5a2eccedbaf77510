"""Store a post and wait for its verdict, for a platform that asks before it publishes."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from moderation.domain.callers import Grant
from moderation.domain.errors import ConflictError, StoreError
from moderation.domain.posts import Post, Submission
from moderation.service.judge.batch import Judge
from moderation.service.look_up import Asked, look_up_settled
from moderation.service.policy.live import LivePolicy
from moderation.service.submit.intake import Intake, Sent
from moderation.settings import Settings
from moderation.store.database import Database
from moderation.worker.batcher import Batcher

WAIT_SECONDS = 2
_POLL_SECONDS = 0.004
_GATHERING_SECONDS = 0.05  # the longest that a slow judge keeps a post from being stored
_LONGEST_OUT_OF_TURN = 4_000  # characters; a longer post would hold up others who wait


class Waiter:
    """The database tells when a verdict is there, so it makes no difference who judged the post."""

    def __init__(
        self, database: Database, intake: Intake, live: LivePolicy, settings: Settings
    ) -> None:
        self._database = database
        self._live = live
        self._wake = intake.wake
        self._judge = None if settings.broker_url else Judge(database, live.active_models, settings)
        self._judged_now: Batcher[Asked, Post | None] = Batcher(self._judge_and_read)
        # The judge could take the next posts no sooner, and storing them singly would slow it.
        self._stored: Batcher[Sent, list[str]] = Batcher(
            partial(intake.submit_each, wake=False),
            after_round=partial(self._judged_now.caught_up, _GATHERING_SECONDS),
        )
        self._settled: Batcher[Asked, Post | None] = Batcher(self._read)

    async def submit(self, caller: Grant, post: Submission) -> Post | str:
        """The judged post, or only its id if that takes too long."""
        [post_id], found = await self._stored((caller, [post])), None
        out_of_turn = self._judge and len(post.text) <= _LONGEST_OUT_OF_TURN
        # The post is stored, so no failure from here on is an error.
        with suppress(TimeoutError, StoreError):
            async with asyncio.timeout(WAIT_SECONDS):
                if out_of_turn:
                    found = await self._judged_now(Asked(caller, post_id, post))
                # Not sooner, or the background judge would race us. It gets any new name.
                if found is None or post.author_name:
                    self._wake()
                while found is None:
                    await asyncio.sleep(_POLL_SECONDS)
                    found = await self._settled(Asked(caller, post_id, post))
        if found is None:
            self._wake()
        return found if found and found.verdict else post_id

    def _judge_and_read(self, asked: Sequence[Asked]) -> list[Post | ConflictError | None]:
        """With no workers, these go before the backlog, and before the background judge's rest.

        What is left once nobody waits any more takes its turn with the rest.
        """
        post_ids, until = [each.post_id for each in asked], time.monotonic() + WAIT_SECONDS
        while self._judge and time.monotonic() < until and self._judge.batch(only=post_ids):
            pass
        return self._read(asked)

    def _read(self, asked: Sequence[Asked]) -> list[Post | ConflictError | None]:
        return look_up_settled(self._database, asked, self._live.policy().strikes)
