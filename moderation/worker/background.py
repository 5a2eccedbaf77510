"""What the web process does about waiting posts."""

from collections.abc import Callable
from functools import partial

from moderation.detect.moderator import Moderator
from moderation.service.judge import judge_batch
from moderation.settings import Settings
from moderation.store.database import Database


def background_job(
    settings: Settings, database: Database, moderator: Moderator
) -> Callable[[], bool]:
    """Without a broker it judges them itself; with one it wakes a worker."""
    if settings.broker_url is None:
        return partial(judge_batch, database, moderator.check, settings.queue)

    from moderation.worker.broker import celery_app, wake

    app = celery_app(settings)

    def wake_one() -> bool:
        wake(app)
        return False

    return wake_one
