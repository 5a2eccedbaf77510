"""Wait for a stored post's verdict, for a platform that asks before it publishes."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from moderation.domain.callers import Grant
from moderation.domain.errors import StoreError
from moderation.domain.posts import Post
from moderation.service.judge.batch import Judge
from moderation.service.look_up import look_up_settled
from moderation.service.policy.live import LivePolicy
from moderation.settings import Settings
from moderation.store.database import Database
from moderation.web.batcher import Batcher

WAIT_SECONDS = 2
_POLL_SECONDS = 0.004
_LONGEST_OUT_OF_TURN = 4_000  # characters; a longer post would hold up others who wait


class Waiter:
    """The database tells when a verdict is there, so it makes no difference who judged the post."""

    def __init__(self, database: Database, live: LivePolicy, settings: Settings) -> None:
        self._settled: Batcher[tuple[Grant, str], Post | None] = Batcher(
            lambda asked: look_up_settled(database, asked, live.policy().strikes)
        )
        # With no workers, these go before the backlog, and before the background judge's rest.
        self._judge_now: Batcher[str, None] | None = None
        if not settings.broker_url:
            judge = Judge(database, live.active_models, settings)
            self._judge_now = Batcher(partial(_judge_all, judge))

    async def verdict(self, caller: Grant, post_id: str, characters: int) -> Post | None:
        """None if it takes too long. The post is stored either way, so nothing here is an error."""
        with suppress(TimeoutError, StoreError):
            async with asyncio.timeout(WAIT_SECONDS):
                if self._judge_now and characters <= _LONGEST_OUT_OF_TURN:
                    await self._judge_now(post_id)
                while (post := await self._settled((caller, post_id))) is None:
                    await asyncio.sleep(_POLL_SECONDS)
                return post if post.verdict else None
        return None


def _judge_all(judge: Judge, post_ids: Sequence[str]) -> list[None]:
    while judge.batch(only=post_ids):
        pass
    return [None] * len(post_ids)
