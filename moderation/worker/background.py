"""What the web process does about waiting posts."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import NamedTuple

from moderation.service.judge.batch import Judge
from moderation.service.policy.live import LivePolicy
from moderation.settings import Settings
from moderation.store.database import Database
from moderation.worker.picture_reader import reading_pictures
from moderation.worker.runner import running

_BETWEEN_READER_WAKE_UPS = 0.25  # seconds; each costs a worker some of the time that texts need


class WakeUps(NamedTuple):
    judge: Callable[[], None]
    reader: Callable[[], None]  # of pictures


@contextmanager
def in_background(settings: Settings, database: Database, live: LivePolicy) -> Iterator[WakeUps]:
    """Without a broker it judges posts and reads pictures itself; with one it wakes a worker."""
    sweep = settings.queue.sweep_seconds
    with ExitStack() as stack:
        if settings.broker_url:
            judge, reader = (stack.enter_context(running(job, sweep)) for job in _waking(settings))
        else:
            # Under a backlog, a second judge keeps the model busy while the first one stores.
            first, second = (Judge(database, live.active_models, settings, 2) for _ in range(2))
            job = partial(first.batch, stack.enter_context(running(second.batch, sweep)))
            judge = stack.enter_context(running(job, sweep))
            reader = stack.enter_context(reading_pictures(settings, database, judge))
        yield WakeUps(judge, reader)


def _waking(settings: Settings) -> list[Callable[[], bool]]:
    from moderation.worker.broker import JUDGE, READ, celery_app, wake

    app = celery_app(settings)

    def wake_one(task: str) -> bool:
        if not wake(app, task):
            time.sleep(1)  # or every post would add a warning to the log
        elif task == READ:
            time.sleep(_BETWEEN_READER_WAKE_UPS)
        return False

    return [partial(wake_one, task) for task in (JUDGE, READ)]
