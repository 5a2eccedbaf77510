"""Judge one batch of waiting posts. It is safe to run anywhere, any number of times."""

import logging
import random
import traceback
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta

from moderation.detect.moderator import Moderator
from moderation.domain.deliveries import Task
from moderation.domain.policy import Policy
from moderation.domain.posts import PostStatus, StoredRevision
from moderation.domain.review.cases import CaseKind
from moderation.domain.verdicts import Action, Verdict
from moderation.service.deliver.schedule import announce, sanction
from moderation.service.judge.cache import RecentVerdicts
from moderation.service.judge.precedents import with_precedents
from moderation.service.models.live import ActiveModels
from moderation.settings import Settings
from moderation.store.database import Database, Transaction
from moderation.store.judge import judge_queue
from moderation.store.models import shadow
from moderation.store.reports import stats
from moderation.store.review import cases, strikes
from moderation.store.review.cases import NewCase

_COPY_SEVERITY = 0.5  # the model saw no harm in it, but a moderator did

logger = logging.getLogger(__name__)


class Judge:
    """For one thread. Between batches it keeps only whose turn it is, and its latest verdicts."""

    def __init__(
        self, database: Database, current: Callable[[], ActiveModels], settings: Settings
    ) -> None:
        self._database = database
        self._current = current
        self._settings = settings
        self._served: str | None = None
        self._recent: RecentVerdicts | None = None

    def batch(self, call_for_help: Callable[[], object] = lambda: None) -> bool:
        """Returns whether more work is waiting. If so, it calls for help before it starts."""
        moderator, candidate = self._current()
        lease = self._lease()
        if lease and lease.more:
            call_for_help()
        if lease is None or lease.attempt > self._settings.queue.attempts:
            return bool(lease and lease.more)
        if self._recent is None or self._recent.moderator is not moderator:
            self._recent = RecentVerdicts(moderator)
        try:
            verdicts = self._recent.verdicts_for(lease.revisions)
        except Exception as error:
            ids = [post.id for post in lease.revisions]
            _log(error, f"judging revisions {ids}")
            with self._database.writing() as db:
                judge_queue.release(db, ids)
            return True
        with self._database.reading() as db:
            final = with_precedents(db, verdicts, moderator.policy)
        with self._database.writing() as db:
            record(db, final, moderator.policy, datetime.now(UTC), self._settings)
        if candidate:
            _try_in_shadow(self._database, candidate, verdicts)
        return lease.more

    def _lease(self) -> judge_queue.Lease | None:
        """One whose attempts are spent goes to review at once."""
        queue = self._settings.queue
        with self._database.writing() as db:
            now = datetime.now(UTC)
            until = now + timedelta(seconds=queue.lease_seconds)
            lease = judge_queue.lease(db, queue.batch_size, now, until, self._served)
            self._served = lease.served if lease else None
            if lease and lease.attempt > queue.attempts:
                ids = [post.id for post in lease.revisions]
                logger.error("giving up on revisions %s; they go to review", ids)
                judge_queue.settle(db, ids, PostStatus.FAILED)
                # Nothing is known about them, so they count as the gravest.
                failed = [NewCase(post, CaseKind.REVIEW, 1.0) for post in lease.revisions]
                _open(db, failed, now, self._settings)
        return lease


def _try_in_shadow(
    database: Database, candidate: Moderator, verdicts: Mapping[StoredRevision, Verdict]
) -> None:
    """It comes after the commit, so that a candidate can neither hold a post up nor lose it."""
    try:
        tried = RecentVerdicts(candidate).verdicts_for(list(verdicts))
    except Exception as error:
        _log(error, f"trying candidate {candidate.model_version}")
        return
    with database.writing() as db:
        shadow.record(db, candidate.model_version, verdicts, tried)


def _log(error: Exception, doing: str) -> None:
    # The error's own message may quote a post.
    where = "".join(traceback.format_tb(error.__traceback__))
    logger.error("%s while %s:\n%s", type(error).__name__, doing, where)


def record(
    db: Transaction,
    verdicts: Mapping[StoredRevision, Verdict],
    policy: Policy,
    now: datetime,
    settings: Settings,
) -> None:
    """Store the verdicts with all that follows from them."""
    pending = judge_queue.settle(db, [post.id for post in verdicts], PostStatus.JUDGED)
    verdicts = {post: verdict for post, verdict in verdicts.items() if post.id in pending}
    if not verdicts:
        return
    judge_queue.add_verdicts(db, verdicts, now)
    new = []
    for post, verdict in verdicts.items():
        rules = policy.rules_at(post.community, post.channel)
        settled = verdict.flagged or verdict.precedent or post.author in rules.exempt
        if verdict.needs_review:
            least = _COPY_SEVERITY if verdict.precedent else 0.0
            new.append(NewCase(post, CaseKind.REVIEW, max(least, verdict.severity)))
        elif not settled and random.random() < rules.sample:
            new.append(NewCase(post, CaseKind.SAMPLE, 0.0))
    _open(db, new, now, settings)
    blocked = [post for post, verdict in verdicts.items() if verdict.action is Action.BLOCK]
    strikes.strike(db, blocked, now)
    sanction(db, blocked, now)
    announce(db, settings, Task.VERDICT, list(verdicts), now)
    # Last, since every worker waits for the same few rows.
    stats.tally(db, verdicts, now)


def _open(db: Transaction, new: list[NewCase], now: datetime, settings: Settings) -> None:
    cases.open_cases(db, new, now, settings.review.deadline_hours)
    pressing = [each.revision for each in new if each.kind is not CaseKind.SAMPLE]
    announce(db, settings, Task.NOTIFY, pressing, now)
