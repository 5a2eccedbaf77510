"""Recognise API keys, without asking the database for each request of a busy caller."""

import time
from functools import partial

from moderation.domain.callers import Caller
from moderation.service.accounts.access import KEY_TRUSTED_SECONDS, identify_each
from moderation.store.database import Database
from moderation.worker.batcher import Batcher


class Keys:
    def __init__(self, database: Database) -> None:
        self._look_up: Batcher[str, Caller | None] = Batcher(partial(identify_each, database))
        # Only valid keys are kept, so no stranger can make it grow.
        self._trusted: dict[str, tuple[float, Caller]] = {}

    async def holder_of(self, key: str) -> Caller | None:
        asked_at, known = time.monotonic(), self._trusted.get(key)
        if known and asked_at < known[0]:
            return known[1]
        if caller := await self._look_up(key):
            # From before the look-up, so that the trust ends before a revocation returns.
            self._trusted[key] = asked_at + KEY_TRUSTED_SECONDS, caller
        return caller
