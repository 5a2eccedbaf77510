"""`moderation worker`: a Celery worker whose children each judge a batch at a time."""

import logging
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from celery import bootsteps, signals

from moderation.detect.bundle import Bundle
from moderation.detect.moderator import Moderator
from moderation.domain.errors import StoreError
from moderation.service.judge import judge_batch
from moderation.service.live_policy import LivePolicy
from moderation.settings import Settings
from moderation.store.database import Database
from moderation.worker.broker import JUDGE, celery_app, wake

logger = logging.getLogger(__name__)


def run_worker(settings: Settings, concurrency: int | None) -> int:
    """Work until stopped; returns the exit code."""
    app = celery_app(settings)
    # Fail here, with a message, and not in children that Celery would restart for ever.
    Database(settings).close()
    Bundle(settings.model).verify()

    @cache
    def in_child() -> Callable[[], bool]:
        """ONNX Runtime and database pools do not survive a fork, so each child makes its own."""
        database = Database(settings)
        moderator = Moderator(settings.model_copy(update={"threads": settings.threads or 1}))
        return partial(judge_batch, database, LivePolicy(moderator, database).bench, settings)

    def judge() -> None:
        try:
            if in_child()():
                # One wake-up carries on and the other spreads a backlog over idle workers.
                wake(app, 2)
        except StoreError as error:
            logger.error("%s; the next sweep tries again", error)

    class Sweep(bootsteps.StartStopStep):  # type: ignore[misc]
        """Picks up what a lost message or a dead worker left, with no `celery beat` to run."""

        requires = ("celery.worker.consumer.tasks:Tasks",)
        timer: Any = None

        def start(self, consumer: Any) -> None:
            wake(app)
            self.timer = consumer.timer.call_repeatedly(settings.queue.sweep_seconds, wake, (app,))

        def stop(self, consumer: Any) -> None:
            if self.timer:
                self.timer.cancel()

    app.task(name=JUDGE, shared=False)(judge)
    app.steps["consumer"].add(Sweep)
    signals.worker_process_init.connect(lambda **_: in_child(), weak=False)
    # A receiver for this signal stops Celery from replacing the command's logging set-up.
    signals.setup_logging.connect(lambda **_: None, weak=False)
    worker = app.Worker(
        concurrency=concurrency,
        quiet=True,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    logger.info("worker starting with %d processes", worker.concurrency)
    worker.start()
    return int(worker.exitcode or 0)
