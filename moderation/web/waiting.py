"""Wait for a stored post's verdict, for a platform that asks before it publishes."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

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
_Asked = tuple[Grant, str]  # a caller, and its post's id


class Waiter:
    """The database tells when a verdict is there, so it makes no difference who judged the post."""

    def __init__(self, database: Database, live: LivePolicy, settings: Settings) -> None:
        self._database = database
        self._live = live
        self._judge = None if settings.broker_url else Judge(database, live.active_models, settings)
        self._judged_now: Batcher[_Asked, Post | None] = Batcher(self._judge_and_read)
        self._settled: Batcher[_Asked, Post | None] = Batcher(self._read)

    async def verdict(self, caller: Grant, post_id: str, characters: int) -> Post | None:
        """None if it takes too long. The post is stored either way, so nothing here is an error."""
        out_of_turn = self._judge and characters <= _LONGEST_OUT_OF_TURN
        with suppress(TimeoutError, StoreError):
            async with asyncio.timeout(WAIT_SECONDS):
                post = await self._judged_now((caller, post_id)) if out_of_turn else None
                while post is None:
                    await asyncio.sleep(_POLL_SECONDS)
                    post = await self._settled((caller, post_id))
                return post if post.verdict else None
        return None

    def _judge_and_read(self, asked: Sequence[_Asked]) -> list[Post | None]:
        """With no workers, these go before the backlog, and before the background judge's rest."""
        while self._judge and self._judge.batch(only=[post_id for _, post_id in asked]):
            pass
        return self._read(asked)

    def _read(self, asked: Sequence[_Asked]) -> list[Post | None]:
        return look_up_settled(self._database, asked, self._live.policy().strikes)
