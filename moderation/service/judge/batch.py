"""Judge one batch of waiting posts. It is safe to run anywhere, any number of times."""

import logging
import traceback
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime, timedelta

from moderation.detect.moderator import Moderator
from moderation.domain.errors import StoreError
from moderation.domain.findings import Judged
from moderation.domain.pictures import Reading
from moderation.domain.policy import Policy
from moderation.domain.posts import PostStatus, StoredRevision
from moderation.domain.review.cases import URGENT, CaseKind
from moderation.service.judge.measure import RecentFindings
from moderation.service.judge.record import record
from moderation.service.judge.steps import conclude, decide_each
from moderation.service.models.live import ActiveModels
from moderation.service.pictures.first_look import wait_for_pictures
from moderation.service.review.consequences import follow_verdicts
from moderation.settings import Settings
from moderation.store.clauses import clock
from moderation.store.database import Database
from moderation.store.judge import judge_queue
from moderation.store.judge.recent import Chatters
from moderation.store.models import shadow
from moderation.store.pictures.files import readings_of
from moderation.store.review.cases import NewCase

# Nothing is known of such a post, so only someone who needs help goes before it.
_FAILED_SEVERITY = URGENT - 0.001

logger = logging.getLogger(__name__)


class Judge:
    """For one thread. Between batches it keeps only whose turn it is, and what it has just read."""

    def __init__(
        self,
        database: Database,
        current: Callable[[], ActiveModels],
        settings: Settings,
        judges: int = 1,  # in this process, which share its cores
    ) -> None:
        self._judges = judges
        self._database = database
        self._current = current
        self._settings = settings
        self._said = Chatters()
        self._turns = judge_queue.Turns()
        self._moderator: Moderator | None = None
        self._recent: RecentFindings | None = None

    def batch(
        self, call_for_help: Callable[[], object] = lambda: None, only: Sequence[str] = ()
    ) -> bool:
        """Returns whether more work is waiting. If so, it calls for help before it starts.

        With `only`, it takes those posts out of turn, and no others.
        """
        moderator, candidate = self._current()
        lease = self._lease(moderator.policy, only)
        if lease and lease.more:
            call_for_help()
        if lease is None or lease.attempt > self._settings.queue.attempts:
            return bool(lease and lease.more)
        if self._recent is None or self._moderator is not moderator:
            self._moderator, self._recent = moderator, RecentFindings(moderator.among(self._judges))
        try:
            found = self._recent.measure(lease.revisions, self._pictures(lease.revisions))
            concluded = conclude(self._database, self._recent, lease.revisions, found, self._said)
        except StoreError:
            raise
        except Exception as error:
            ids = [post.id for post in lease.revisions]
            _log(error, f"judging revisions {ids}")
            with self._database.writing() as db:
                judge_queue.release(db, ids)
            return True
        judged = dict(zip(lease.revisions, concluded, strict=True))
        patience = timedelta(seconds=self._settings.queue.lease_seconds)
        aside, is_ready = wait_for_pictures(self._database, judged, moderator, patience)
        if judged := {post: each for post, each in judged.items() if post not in aside}:
            with self._database.writing() as db:
                record(db, judged, moderator.policy, datetime.now(UTC), self._settings)
            if candidate:
                _try_in_shadow(self._database, candidate, judged)
        return lease.more or is_ready

    def _pictures(self, posts: Sequence[StoredRevision]) -> Sequence[Sequence[Reading]]:
        if not any(post.picture_keys for post in posts):
            return ()
        with self._database.reading() as db:
            return readings_of(db, posts)

    def _lease(self, policy: Policy, only: Sequence[str]) -> judge_queue.Lease | None:
        """One whose attempts are spent goes to review at once."""
        queue = self._settings.queue
        # Someone waits for `only`, and a lease that is lost in a power cut harms nobody.
        with self._database.writing_unsynced() if only else self._database.writing() as db:
            now = clock(db)
            until = now + timedelta(seconds=queue.lease_seconds)
            if only:
                return judge_queue.lease_posts(db, only, queue.batch_size, until)
            lease = judge_queue.lease(db, queue.batch_size, now, until, self._turns)
            if lease and lease.attempt > queue.attempts:
                ids = [post.id for post in lease.revisions]
                logger.error("giving up on revisions %s; they go to review", ids)
                judge_queue.settle(db, ids, PostStatus.FAILED)
                asked = {
                    post: NewCase(post, CaseKind.REVIEW, _FAILED_SEVERITY)
                    for post in lease.revisions
                }
                follow_verdicts(db, dict.fromkeys(asked), asked, policy, now, self._settings)
        return lease


def _try_in_shadow(
    database: Database, candidate: Moderator, judged: Mapping[StoredRevision, Judged]
) -> None:
    """It comes after the commit, so that a candidate can neither hold a post up nor lose it."""
    posts, recalled = list(judged), [each.recalled for each in judged.values()]
    pictures = [each.findings.pictures for each in judged.values()]
    try:
        found = RecentFindings(candidate).measure(posts, pictures)
        tried = decide_each(candidate, posts, found, recalled)
    except Exception as error:
        _log(error, f"trying candidate {candidate.model_version}")
        return
    did = {post: each.verdict for post, each in judged.items()}
    would = {post: each.verdict for post, each in zip(posts, tried, strict=True)}
    with database.writing() as db:
        shadow.record(db, candidate.model_version, did, would)


def _log(error: Exception, doing: str) -> None:
    # The error's own message may quote a post.
    where = "".join(traceback.format_tb(error.__traceback__))
    logger.error("%s while %s:\n%s", type(error).__name__, doing, where)
