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
from moderation.service.orders import announce, sanction
from moderation.settings import Settings
from moderation.store import cases, figures, strikes, work
from moderation.store.cases import NewCase
from moderation.store.database import Connection, Database

logger = logging.getLogger(__name__)


def judge_batch(database: Database, current: Callable[[], Moderator], settings: Settings) -> bool:
    """Returns whether more work is waiting."""
    moderator = current()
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
        # The error's own message may quote a post.
        where = "".join(traceback.format_tb(error.__traceback__))
        logger.error("%s while judging revisions %s:\n%s", type(error).__name__, ids, where)
        with database.writing() as connection:
            work.release(connection, ids)
        return True
    with database.writing() as connection:
        record(connection, verdicts, moderator.policy, datetime.now(UTC), settings)
    return lease.more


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
        if verdict.needs_review:
            new.append(NewCase(post, CaseKind.REVIEW, verdict.severity))
        elif (
            not (verdict.flagged or post.author in rules.exempt) and random.random() < rules.sample
        ):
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
