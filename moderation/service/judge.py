"""Judge one batch of waiting posts. It is safe to run anywhere, any number of times."""

import logging
import random
import traceback
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from moderation.detect.moderator import Moderator
from moderation.domain.cases import CaseKind
from moderation.domain.deliveries import Task
from moderation.domain.policy import Place, Policy
from moderation.domain.posts import PostStatus, Stored
from moderation.domain.verdicts import Action, Verdict
from moderation.service.live_models import Bench
from moderation.service.memory import with_precedents
from moderation.service.orders import announce, sanction
from moderation.settings import Settings
from moderation.store import cases, figures, shadow, strikes, work
from moderation.store.cases import NewCase
from moderation.store.database import Connection, Database

_COPY_SEVERITY = 0.5  # the model saw no harm in it, but a moderator did

logger = logging.getLogger(__name__)


def judge_batch(database: Database, current: Callable[[], Bench], settings: Settings) -> bool:
    """Returns whether more work is waiting."""
    moderator, candidate = current()
    with database.writing() as connection:
        now = datetime.now(UTC)
        until = now + timedelta(seconds=settings.queue.lease_seconds)
        lease = work.lease(connection, settings.queue.batch_size, now, until)
        if lease is None:
            return False
        ids = [post.id for post in lease.revisions]
        if lease.attempt > settings.queue.attempts:
            logger.error("giving up on revisions %s; they go to review", ids)
            work.settle(connection, ids, PostStatus.FAILED)
            # Nothing is known about them, so they count as the gravest.
            failed = [NewCase(post, CaseKind.REVIEW, 1.0) for post in lease.revisions]
            _open(connection, failed, now, settings)
            return lease.more
    try:
        verdicts = verdicts_for(lease.revisions, moderator)
    except Exception as error:
        _log(error, f"judging revisions {ids}")
        with database.writing() as connection:
            work.release(connection, ids)
        return True
    with database.reading() as connection:
        final = with_precedents(connection, verdicts, moderator.policy)
    with database.writing() as connection:
        record(connection, final, moderator.policy, datetime.now(UTC), settings)
    if candidate:
        _try_in_shadow(database, candidate, verdicts)
    return lease.more


def _try_in_shadow(
    database: Database, candidate: Moderator, verdicts: Mapping[Stored, Verdict]
) -> None:
    """It comes after the commit, so that a candidate can neither hold a post up nor lose it."""
    try:
        tried = verdicts_for(list(verdicts), candidate)
    except Exception as error:
        _log(error, f"trying candidate {candidate.model_version}")
        return
    with database.writing() as connection:
        shadow.record(connection, candidate.model_version, verdicts, tried)


def _log(error: Exception, doing: str) -> None:
    # The error's own message may quote a post.
    where = "".join(traceback.format_tb(error.__traceback__))
    logger.error("%s while %s:\n%s", type(error).__name__, doing, where)


def verdicts_for(posts: Sequence[Stored], moderator: Moderator) -> dict[Stored, Verdict]:
    by_place: defaultdict[Place, list[Stored]] = defaultdict(list)
    for post in posts:
        by_place[moderator.policy.place(post.community, post.channel)].append(post)
    verdicts = {}
    for place, group in by_place.items():
        texts, exempt = [post.text for post in group], moderator.policy.rules[place].exempt
        found = moderator.check(texts, community=group[0].community, channel=group[0].channel)
        for post, verdict in zip(group, found, strict=True):
            verdicts[post] = _exempted(verdict) if post.author in exempt else verdict
    return verdicts


def record(
    connection: Connection,
    verdicts: Mapping[Stored, Verdict],
    policy: Policy,
    now: datetime,
    settings: Settings,
) -> None:
    """Store the verdicts with all that follows from them."""
    pending = work.settle(connection, [post.id for post in verdicts], PostStatus.JUDGED)
    verdicts = {post: verdict for post, verdict in verdicts.items() if post.id in pending}
    if not verdicts:
        return
    work.add_verdicts(connection, verdicts, now)
    new = []
    for post, verdict in verdicts.items():
        rules = policy.rules_at(post.community, post.channel)
        settled = verdict.flagged or verdict.precedent or post.author in rules.exempt
        if verdict.needs_review:
            least = _COPY_SEVERITY if verdict.precedent else 0.0
            new.append(NewCase(post, CaseKind.REVIEW, max(least, verdict.severity)))
        elif not settled and random.random() < rules.sample:
            new.append(NewCase(post, CaseKind.SAMPLE, 0.0))
    _open(connection, new, now, settings)
    blocked = [post for post, verdict in verdicts.items() if verdict.action is Action.BLOCK]
    strikes.strike(connection, blocked, now)
    sanction(connection, blocked, now)
    announce(connection, settings, Task.VERDICT, list(verdicts), now)
    # Last, since every worker waits for the same few rows.
    figures.tally(connection, verdicts, now)


def _open(connection: Connection, new: list[NewCase], now: datetime, settings: Settings) -> None:
    cases.open_cases(connection, new, now, settings.review.deadline_hours)
    pressing = [each.revision for each in new if each.kind is not CaseKind.SAMPLE]
    announce(connection, settings, Task.NOTIFY, pressing, now)


def _exempted(verdict: Verdict) -> Verdict:
    reasons = ("its author is exempt",)
    return replace(verdict, action=Action.ALLOW, adversarial=False, reasons=reasons)
