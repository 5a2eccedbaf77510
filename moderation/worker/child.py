"""What each child of a worker does.

Where children are spawned and not forked, as on macOS, they start with nothing but the Celery
app's configuration. It names this module, and holds their `Setup`.
"""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from celery import Celery, current_app, shared_task, signals
from celery.utils.log import current_process_index

from moderation.detect.moderator import Moderator
from moderation.domain.errors import StoreError
from moderation.service.judge.batch import Judge
from moderation.service.policy.live import LivePolicy
from moderation.settings import Settings
from moderation.store.database import Database
from moderation.worker.broker import JUDGE, READ, wake
from moderation.worker.picture_reader import reading_pictures
from moderation.worker.warm_up import warm_up

_TASK_SECONDS = 1
_until_the_end = ExitStack()

logger = logging.getLogger(__name__)


class Setup(NamedTuple):
    settings: Settings
    start_logging: Callable[[], None]


def configure(app: Celery, setup: Setup, locks: Path) -> None:
    app.conf.update(imports=[__name__], moderation=setup, moderation_locks=locks)
    app.set_current()


@shared_task(name=JUDGE)  # type: ignore[untyped-decorator]
def judge() -> None:
    # A worker that is told to stop waits for its tasks. The call for help carries on the work.
    until = time.monotonic() + _TASK_SECONDS
    try:
        while _own_judge().batch(partial(wake, current_app)) and time.monotonic() < until:
            pass
    except StoreError as error:
        logger.error("%s; the next sweep tries again", error)


@shared_task(name=READ)  # type: ignore[untyped-decorator]
def read() -> None:
    """It only wakes this child's own reader, so a picture never keeps the child from texts."""
    _own_reader()()
    judge()  # a queue full of these would have turned a text's wake-up away


@signals.setup_logging.connect  # type: ignore[untyped-decorator]
def _keep_our_logging(**_: object) -> None:
    """A receiver for this signal stops Celery from setting up its own."""


@signals.worker_process_init.connect  # type: ignore[untyped-decorator]
def _start(**_: object) -> None:
    current_app.conf.moderation.start_logging()
    _own_judge()
    _own_reader()


@cache
def _own_database() -> Database:
    """ONNX Runtime and database pools do not survive a fork, so each child makes its own."""
    return Database(current_app.conf.moderation.settings)


@cache
def _own_reader() -> Callable[[], None]:
    app = current_app._get_current_object()  # the proxy would find none on the reader's thread
    # With a reader on every core, however low its priority, each step of a text waits for one.
    turn = app.conf.moderation_locks / f"readers-{current_process_index(base=0) // 2}"
    line = reading_pictures(app.conf.moderation.settings, _own_database(), partial(wake, app), turn)
    return _until_the_end.enter_context(line)


@cache
def _own_judge() -> Judge:
    settings: Settings = current_app.conf.moderation.settings
    database = _own_database()
    moderator = Moderator(settings.model_copy(update={"threads": settings.threads or 1}))
    warm_up(moderator)
    return Judge(database, LivePolicy(moderator, database).active_models, settings)
