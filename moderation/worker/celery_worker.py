"""`moderation worker`: a Celery worker whose children each judge a batch at a time."""

import gc
import logging
import os
import time
from functools import cache, partial
from pathlib import Path
from typing import Any

from celery import bootsteps, signals

from moderation.detect.bundle.folder import Bundle
from moderation.detect.moderator import Moderator
from moderation.domain.errors import ConfigError, StoreError
from moderation.service.judge.batch import Judge
from moderation.service.policy.live import LivePolicy
from moderation.settings import Settings
from moderation.store.database import Database
from moderation.worker.broker import JUDGE, celery_app, wake

_TASK_SECONDS = 1

logger = logging.getLogger(__name__)


def run_worker(settings: Settings, concurrency: int | None, heartbeat: Path | None) -> int:
    """Work until stopped; returns the exit code."""
    app = celery_app(settings)
    # Fail here, with a message, and not in children that Celery would restart for ever.
    Database(settings).close()
    bundle = Bundle(settings.model)
    bundle.verify()
    bundle.vet(settings.policy)
    if heartbeat and not os.access(heartbeat.parent, os.W_OK):
        raise ConfigError(f"--heartbeat: {heartbeat.parent} is not a folder that can be written")

    @cache
    def in_child() -> Judge:
        """ONNX Runtime and database pools do not survive a fork, so each child makes its own."""
        database = Database(settings)
        moderator = Moderator(settings.model_copy(update={"threads": settings.threads or 1}))
        gc.freeze()  # or each full collection would walk the model's tables again
        return Judge(database, LivePolicy(moderator, database).active_models, settings)

    def judge() -> None:
        # A worker that is told to stop waits for its tasks. The call for help carries on the work.
        until = time.monotonic() + _TASK_SECONDS
        try:
            while in_child().batch(partial(wake, app)) and time.monotonic() < until:
                pass
        except StoreError as error:
            logger.error("%s; the next sweep tries again", error)

    def sweep() -> None:
        wake(app)
        if heartbeat:
            heartbeat.touch()

    class Sweep(bootsteps.StartStopStep):  # type: ignore[misc]
        """Picks up what a lost message or a dead worker left, with no `celery beat` to run."""

        requires = ("celery.worker.consumer.tasks:Tasks",)
        timer: Any = None

        def start(self, consumer: Any) -> None:
            sweep()
            self.timer = consumer.timer.call_repeatedly(settings.queue.sweep_seconds, sweep)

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
