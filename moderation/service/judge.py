"""Judge one batch of waiting posts. It is safe to run anywhere, any number of times."""

import logging
import traceback
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from moderation.domain.verdicts import Verdict
from moderation.settings import QueueSettings
from moderation.store import work
from moderation.store.database import Database

logger = logging.getLogger(__name__)


def judge_batch(
    database: Database, check: Callable[[list[str]], list[Verdict]], settings: QueueSettings
) -> bool:
    """Returns whether more work is waiting."""
    with database.writing() as connection:
        now = datetime.now(UTC)
        until = now + timedelta(seconds=settings.lease_seconds)
        lease = work.lease(connection, settings.batch_size, now, until)
        if lease is None:
            return False
        ids = list(lease.texts)
        if lease.attempt > settings.attempts:
            logger.error("giving up on revisions %s; they go to review", ids)
            work.record_failures(connection, ids, now)
            return lease.more
    try:
        verdicts = dict(zip(ids, check(list(lease.texts.values())), strict=True))
    except Exception as error:
        # The error's own message may quote a post.
        where = "".join(traceback.format_tb(error.__traceback__))
        logger.error("%s while judging revisions %s:\n%s", type(error).__name__, ids, where)
        with database.writing() as connection:
            work.release(connection, ids)
        return True
    with database.writing() as connection:
        work.record_verdicts(connection, verdicts, datetime.now(UTC))
    return lease.more
