"""What the web process does about waiting posts."""

from collections.abc import Callable

from moderation.service.judge import Judge
from moderation.service.live_policy import LivePolicy
from moderation.settings import Settings
from moderation.store.database import Database


def background_job(settings: Settings, database: Database, live: LivePolicy) -> Callable[[], bool]:
    """Without a broker it judges them itself; with one it wakes a worker."""
    if settings.broker_url is None:
        return Judge(database, live.bench, settings).batch

    from moderation.worker.broker import celery_app, wake

    app = celery_app(settings)

    def wake_one() -> bool:
        wake(app)
        return False

    return wake_one
