"""Turn events into messages, so that neither a bad one nor a slow look-up holds up the rest."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Hashable, Iterable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, Generic, TypeVar

from cachetools import LRUCache

from moderation.domain.errors import cause_of
from moderation.domain.platforms import Message

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")
_FRESH_SECONDS = 60
_LOOKUP_SECONDS = 1.5  # Slack wants its answer within three

logger = logging.getLogger(__name__)


async def read_each(
    events: Iterable[Any], read: Callable[[Any], Awaitable[Message | None]]
) -> list[Message]:
    """One that cannot be read is only counted: a platform would send it again, and no later one."""

    async def guarded(event: Any) -> Message | None:
        try:
            return await read(event)
        except Exception as error:
            logger.warning("an event could not be read: %s", cause_of(error))
            return Message(text="")

    return [each for each in await asyncio.gather(*map(guarded, events)) if each]


def moment(seconds: Any, per_second: int = 1) -> datetime | None:
    """Of a Unix time, which on some platforms is whatever a sender chose."""
    with suppress(TypeError, ValueError, OverflowError, OSError):
        return datetime.fromtimestamp(float(seconds) / per_second, UTC)
    return None


class Lookup(Generic[Key, Value]):
    """What a platform says of a member or a channel. While it is silent, what it said last."""

    def __init__(self, fetch: Callable[[Key], Awaitable[Value]], unknown: Value) -> None:
        self._fetch = fetch
        self._unknown = unknown
        self._known: LRUCache[Key, tuple[float, asyncio.Task[Value]]] = LRUCache(10_000)

    async def __call__(self, key: Key) -> Value:
        expires, answer = self._known.get(key, (0, None))
        if answer is None or expires < time.monotonic():
            answer = asyncio.create_task(self._ask(key, answer))
            self._known[key] = time.monotonic() + _FRESH_SECONDS, answer
        return await asyncio.shield(answer)

    def expire(self, key: Key) -> None:
        if key in self._known:
            self._known[key] = 0, self._known[key][1]

    async def _ask(self, key: Key, last: asyncio.Task[Value] | None) -> Value:
        try:
            async with asyncio.timeout(_LOOKUP_SECONDS):
                return await self._fetch(key)
        except Exception as error:
            logger.info("a look-up failed: %s", cause_of(error))
            return await last if last else self._unknown
