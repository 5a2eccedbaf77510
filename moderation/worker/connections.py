"""Run each configured connection: its listener, and its two lanes of deliveries."""

import asyncio
import logging
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from importlib.metadata import entry_points
from typing import Any

from moderation.domain.callers import Grant, Role
from moderation.domain.deliveries import Task
from moderation.domain.errors import ConfigError, InputError, ModerationError, cause_of
from moderation.domain.platforms import (
    Ability,
    Adapter,
    BusyError,
    Hook,
    Link,
    Message,
    RefusedError,
)
from moderation.extras import needing
from moderation.service.deliver.dispatcher import LANES, Dispatcher
from moderation.service.policy.live import LivePolicy
from moderation.service.submit.intake import Intake
from moderation.service.submit.messages import submissions
from moderation.settings import Settings, validated
from moderation.store.database import Database

_IDLE_SECONDS = 0.3
_LONGEST_WAIT = 300

logger = logging.getLogger(__name__)


def make_adapter(name: str, settings: Settings, accept: Any) -> Adapter[Any]:
    own, known = settings.connections[name], entry_points(group="moderation.platforms")
    place = f"connections.{name}"
    if own.platform not in known.names:
        raise ConfigError(f"{place}.platform: should be one of {', '.join(sorted(known.names))}")
    with needing(own.platform):
        kind: type[Adapter[Any]] = known[own.platform].load()
    link = Link(
        accept=accept,
        hook_url=settings.address(f"/hooks/{name}"),
        notify=own.notify,
        callback_url=str(own.callback_url) if own.callback_url else None,
    )
    adapter = kind(validated(kind.options_type, own.model_extra or {}, place), link)
    for key, ability in (("notify", Ability.NOTIFY), ("callback_url", Ability.CALL_BACK)):
        if getattr(own, key) and ability not in adapter.abilities:
            raise ConfigError(f"{place}.{key}: this {own.platform} connection cannot {ability}")
    return adapter


class PlatformConnection:
    def __init__(self, name: str, settings: Settings, database: Database) -> None:
        self.name = name
        self.community = settings.community_of(name)
        self.adapter = make_adapter(name, settings, self._accept)
        self.problem: str | None = None  # why it hears nothing at present
        self.unread = 0  # messages with no text that we can read, since the start
        self._settings = settings
        self._database = database
        self._intake: Intake  # from the start on

    def start(self, live: LivePolicy, intake: Intake) -> list[asyncio.Task[None]]:
        self._intake = intake
        dispatcher = Dispatcher(
            name=self.name,
            adapter=self.adapter,
            database=self._database,
            settings=self._settings,
            policy=live.policy,
        )
        jobs = [self._listen(), *(self._deliver(dispatcher, lane) for lane in LANES)]
        return list(map(asyncio.create_task, jobs))

    async def receive(self, hook: Hook) -> dict[str, Any] | None:
        try:
            return await self.adapter.receive(hook)
        except ModerationError:
            raise
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise InputError(
                f"this is no event of the platform's ({type(error).__name__})"
            ) from None

    async def _accept(self, messages: Sequence[Message]) -> None:
        self.problem = None
        readable = [each for each in messages if each.text.strip()]
        self.unread += len(messages) - len(readable)
        posts = [post for each in readable for post in submissions(each, self.name, self.community)]
        if posts:
            await asyncio.to_thread(self._intake.submit, Grant(role=Role.PLATFORM), posts)

    async def _listen(self) -> None:
        """A refusal ends it: asking again and again can get a token or an address banned."""
        failures = 0
        while True:
            try:
                return await self.adapter.listen()
            except Exception as error:
                failures = failures + 1 if self.problem else 1
                self.problem = cause_of(error)
                logger.error("%s hears nothing: %s", self.name, self.problem)
                if isinstance(error, RefusedError):
                    return None
                asked = error.seconds if isinstance(error, BusyError) else None
                await asyncio.sleep(asked or min(2**failures, _LONGEST_WAIT))

    async def _deliver(self, dispatcher: Dispatcher, lane: Sequence[Task]) -> None:
        while True:
            try:
                pause = await dispatcher.deliver_next(lane)
            except Exception as error:
                logger.error("%s cannot deliver: %s", self.name, cause_of(error))
                pause = self._settings.queue.sweep_seconds
            await asyncio.sleep(_IDLE_SECONDS if pause is None else pause)


@asynccontextmanager
async def connected(
    connections: Mapping[str, PlatformConnection], live: LivePolicy, intake: Intake
) -> AsyncIterator[None]:
    tasks = [task for connection in connections.values() for task in connection.start(live, intake)]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await asyncio.gather(*(connection.adapter.close() for connection in connections.values()))
