"""`moderation worker`: a Celery worker whose children each judge a batch at a time."""

import logging
import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from celery import bootsteps

from moderation.detect.bundle.folder import Bundle
from moderation.detect.runtime import usable_cores
from moderation.domain.errors import ConfigError
from moderation.store.database import Database
from moderation.worker import child
from moderation.worker.broker import celery_app, wake

logger = logging.getLogger(__name__)


def run_worker(setup: child.Setup, concurrency: int | None, heartbeat: Path | None) -> int:
    """Work until stopped; returns the exit code."""
    settings = setup.settings
    app = celery_app(settings)
    # Fail here, with a message, and not in children that Celery would restart for ever.
    Database(settings).close()
    bundle = Bundle(settings.model)
    bundle.verify()
    bundle.vet(settings.policy)
    if heartbeat and not os.access(heartbeat.parent, os.W_OK):
        raise ConfigError(f"--heartbeat: {heartbeat.parent} is not a folder that can be written")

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

    with TemporaryDirectory(prefix="moderation-") as locks:
        child.configure(app, setup, Path(locks))
        app.steps["consumer"].add(Sweep)
        worker = app.Worker(
            concurrency=concurrency or usable_cores(),
            quiet=True,
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
        )
        logger.info("worker starting with %d processes", worker.concurrency)
        worker.start()
    return int(worker.exitcode or 0)
