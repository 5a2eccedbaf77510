"""Check an installation part by part."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial

from moderation.detect.moderator import Moderator
from moderation.domain.errors import cause_of
from moderation.service.models.live import StoredBundle
from moderation.service.models.rollout import status
from moderation.settings import Settings
from moderation.store.database import Database
from moderation.worker.broker import celery_app
from moderation.worker.connections import make_adapter

_SECONDS = 60


def examine(settings: Settings) -> Iterator[tuple[str, list[str]]]:
    """Each part's name, and what to fix there."""
    parts: dict[str, Callable[[], list[str] | None]] = {
        "database": lambda: _database(settings),
        "model": lambda: _model(settings),
    }
    if settings.broker_url:
        parts["broker"] = partial(_broker, settings)
    for name in settings.connections:
        parts[f"connection {name}"] = partial(examine_connection, name, settings)
    for part, check in parts.items():
        try:
            yield part, check() or []
        except Exception as error:
            yield part, [cause_of(error)]


def _model(settings: Settings) -> None:
    Moderator(settings).check(["hello"])


def _database(settings: Settings) -> None:
    with closing(Database(settings)) as database:
        deployments = status(database).deployments
        for model in filter(None, (*deployments.promoted[:1], deployments.candidate)):
            StoredBundle(database, model).verify()


def _broker(settings: Settings) -> list[str]:
    with celery_app(settings) as app, app.connection_for_write() as connection:
        try:
            connection.ensure_connection(max_retries=0)
        except Exception as error:
            return [f"cannot connect ({error}): start it, or correct MODERATION_BROKER_URL"]
    return []


def examine_connection(name: str, settings: Settings) -> list[str]:
    async def check() -> list[str]:
        adapter = make_adapter(name, settings, None)
        try:
            return await asyncio.wait_for(adapter.check(), _SECONDS)
        finally:
            await adapter.close()

    return asyncio.run(check())
