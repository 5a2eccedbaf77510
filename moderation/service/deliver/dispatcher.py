"""Carry out the outbox's tasks on a platform, one at a time."""

import asyncio
import hashlib
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any

from pydantic import TypeAdapter

from moderation.domain.callers import Grant, Role
from moderation.domain.deliveries import Delivery, DeliveryStatus, Task
from moderation.domain.errors import cause_of
from moderation.domain.platforms import Ability, Adapter, BusyError, Reference, RefusedError
from moderation.domain.policy import Policy
from moderation.domain.posts import Post, stands_against, storable
from moderation.domain.review.cases import CaseStatus
from moderation.service.look_up import look_up
from moderation.settings import Settings
from moderation.store.database import Database
from moderation.store.deliver import outbox
from moderation.store.review import cases, strikes
from moderation.store.submit import origins

# A platform that limits notices must not hold up removals.
LANES = ((Task.REMOVE, Task.MUTE), (Task.NOTIFY, Task.VERDICT, Task.DECISION))
ATTEMPTS = 16  # with doubling waits, about 18 hours
_ABILITIES = {Task.REMOVE: Ability.REMOVE, Task.MUTE: Ability.MUTE, Task.NOTIFY: Ability.NOTIFY}
_LONGEST_PAUSE = 3600
_EVENTS = {Task.VERDICT: "post.judged", Task.DECISION: "post.decided"}
_EVENT = TypeAdapter(dict[str, Any])

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class _Facts:
    """How things stand when a task is delivered, which may be long after it was ordered."""

    post: Post
    references: list[Reference]
    against: bool
    strike: bool
    by_moderator: bool
    case_is_open: bool


@dataclass(frozen=True, kw_only=True)
class Dispatcher:
    name: str
    adapter: Adapter[Any]
    database: Database
    settings: Settings
    policy: Callable[[], Policy]

    async def deliver_next(self, tasks: Sequence[Task]) -> float | None:
        """None if nothing was due, or else the seconds that the platform wants to be left alone."""
        delivery = await asyncio.to_thread(self._lease, tasks)
        if delivery is None:
            return None
        pause, facts = 0.0, await asyncio.to_thread(self._facts, delivery)
        try:
            async with asyncio.timeout(0.8 * self.settings.queue.lease_seconds):
                delivery = await self._carry_out(replace(delivery, error=None), facts)
        except Exception as error:
            delivery, pause = self._after(error, delivery)
            logger.warning("%s: %s %s: %s", self.name, delivery.task, delivery.id, delivery.error)
        await asyncio.to_thread(self._settle, delivery)
        return pause

    async def _carry_out(self, delivery: Delivery, facts: _Facts) -> Delivery:
        task, post, status = delivery.task, delivery.post, DeliveryStatus.DONE
        enforcing = self.settings.connections[self.name].enforce
        if _ABILITIES.get(task, Ability.CALL_BACK) not in self.adapter.abilities:
            status = DeliveryStatus.DROPPED
        elif task is Task.MUTE:
            return await self._mute(delivery, facts, enforcing=enforcing)
        elif task is Task.REMOVE:
            if not facts.against:
                status = DeliveryStatus.DROPPED
            elif enforcing or facts.by_moderator:
                await self.adapter.remove(facts.references)
            else:
                status = DeliveryStatus.WATCHED
        elif task is Task.NOTIFY:
            if delivery.interrupted:
                raise RefusedError("the service stopped while sending it, and it may have arrived")
            if facts.case_is_open:
                link = self.settings.address(f"/console/cases/{post.id}")
                await self.adapter.notify(f"A post waits for review: {link}", _key(delivery))
        else:
            event = {"type": _EVENTS[task], "timestamp": datetime.now(UTC), "data": facts.post}
            await self.adapter.call_back(_EVENT.dump_json(event).decode(), _key(delivery))
        return replace(delivery, status=status)

    async def _mute(self, delivery: Delivery, facts: _Facts, *, enforcing: bool) -> Delivery:
        told = delivery.muted_until
        in_force = told is not None and told > datetime.now(UTC)
        standing = facts.post.standing
        until = standing.muted_until if standing and (facts.strike or in_force) else None
        if until == (told if in_force else None):
            return replace(delivery, status=DeliveryStatus.DROPPED)
        if not (enforcing or in_force):
            return replace(delivery, status=DeliveryStatus.WATCHED)
        await self.adapter.mute(facts.references[-1], until)
        return replace(delivery, status=DeliveryStatus.DONE, muted_until=until)

    def _after(self, error: Exception, delivery: Delivery) -> tuple[Delivery, float]:
        delivery = replace(delivery, error=storable(cause_of(error)))
        perhaps_sent = delivery.task is Task.NOTIFY and isinstance(error, TimeoutError)
        if isinstance(error, RefusedError) or perhaps_sent or delivery.attempts + 1 >= ATTEMPTS:
            return replace(delivery, status=DeliveryStatus.FAILED), 0
        pause = min(error.seconds or 0, _LONGEST_PAUSE) if isinstance(error, BusyError) else 0
        wait = timedelta(seconds=pause or 2 * 2**delivery.attempts)
        return replace(delivery, due_at=datetime.now(UTC) + wait), pause

    def _lease(self, tasks: Sequence[Task]) -> Delivery | None:
        now = datetime.now(UTC)
        # Mostly nothing is due, and asking should not take SQLite's one write lock.
        with self.database.reading() as db:
            if outbox.next_due(db, self.name, tasks, now) is None:
                return None
        with self.database.writing() as db:
            if delivery := outbox.next_due(db, self.name, tasks, now, lock=True):
                lease = timedelta(seconds=self.settings.queue.lease_seconds)
                outbox.lease(db, delivery, datetime.now(UTC) + lease)
        return delivery

    def _facts(self, delivery: Delivery) -> _Facts:
        stored = delivery.post
        post = look_up(self.database, Grant(role=Role.ADMIN), stored.post_id, self.policy().strikes)
        revision = (*post.earlier, post)[stored.number - 1]
        outcome = revision.decision.decision if revision.decision else None
        with self.database.reading() as db:
            case = cases.find_case(db, stored, datetime.now(UTC))
            return _Facts(
                post=post,
                references=origins.references_of(db, stored.post_id),
                against=stands_against(outcome, revision.verdict),
                strike=strikes.is_strike(db, stored),
                by_moderator=outcome is not None,
                case_is_open=case is not None and case.status is CaseStatus.OPEN,
            )

    def _settle(self, delivery: Delivery) -> None:
        with self.database.writing() as db:
            outbox.settle(db, delivery)


def _key(delivery: Delivery) -> str:
    """The same for every attempt, and short enough for Discord's nonce."""
    post = delivery.post
    identity = f"{post.post_id} {post.number} {delivery.task} {delivery.round}"
    return hashlib.sha256(identity.encode()).hexdigest()[:24]
