"""What the web process does about waiting posts."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from moderation.service.judge.batch import Judge
from moderation.service.policy.live import LivePolicy
from moderation.settings import Settings
from moderation.store.database import Database
from moderation.worker.runner import running


@contextmanager
def in_background(
    settings: Settings, database: Database, live: LivePolicy
) -> Iterator[Callable[[], None]]:
    """Yields the wake-up. Without a broker it judges posts itself; with one it wakes a worker."""
    sweep = settings.queue.sweep_seconds
    with ExitStack() as stack:
        if settings.broker_url:
            job = _waking_a_worker(settings)
        else:
            # Under a backlog, a second judge keeps the model busy while the first one stores.
            first, second = (Judge(database, live.active_models, settings) for _ in range(2))
            job = partial(first.batch, stack.enter_context(running(second.batch, sweep)))
        yield stack.enter_context(running(job, sweep))


def _waking_a_worker(settings: Settings) -> Callable[[], bool]:
    from moderation.worker.broker import celery_app, wake

    app = celery_app(settings)

    def wake_one() -> bool:
        if not wake(app):
            time.sleep(1)  # or every post would add a warning to the log
        return False

    return wake_one
