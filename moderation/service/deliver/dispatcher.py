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
from moderation.domain.deliveries import Delivery, DeliveryStatus, LiftsMutesToChangeThem, Task
from moderation.domain.errors import cause_of
from moderation.domain.platforms import Ability, Adapter, BusyError, Reference, RefusedError
from moderation.domain.policy import Policy
from moderation.domain.posts import Post, PostStatus, stands_against, storable
from moderation.domain.review.cases import Outcome
from moderation.domain.verdicts import Verdict
from moderation.service.look_up import look_up_in
from moderation.settings import Settings
from moderation.store.database import Database
from moderation.store.deliver import outbox
from moderation.store.pictures import picture_queue
from moderation.store.review import cases, strikes
from moderation.store.submit import origins

# A platform that limits notices must not hold up removals.
LANES = ((Task.REMOVE, Task.RESTORE, Task.MUTE), (Task.NOTIFY, Task.VERDICT, Task.DECISION))
ATTEMPTS = 16  # with doubling waits, about 18 hours
_ABILITIES = {
    Task.REMOVE: Ability.REMOVE,
    Task.RESTORE: Ability.RESTORE,
    Task.MUTE: Ability.MUTE,
    Task.NOTIFY: Ability.NOTIFY,
}
_LONGEST_PAUSE = 3600
_VERDICT_WAIT = timedelta(seconds=1)
# Or an author who kept editing would put a removal off for ever.
_EDITS_AWAITED = timedelta(minutes=1)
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
    text_is_in_line: bool  # the latest has not been looked at; one that waits for pictures has
    own_mutes: list[datetime]  # the ends of those that we may have put on its author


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
            # The platform would remove the latest text, and not the one that was blocked.
            is_cry = facts.post.verdict and facts.post.verdict.needs_help
            if not facts.against or (is_cry and not facts.by_moderator):
                status = DeliveryStatus.DROPPED
            elif not facts.by_moderator and _awaits_verdict(facts, delivery):
                return replace(delivery, due_at=datetime.now(UTC) + _VERDICT_WAIT)
            elif enforcing or facts.by_moderator:
                await self.adapter.remove(facts.references)
            else:
                status = DeliveryStatus.WATCHED
        elif task is Task.RESTORE:
            # An undone approval puts the block back, and an edit may have been blocked since.
            latest = facts.post.outcome_for(facts.post.revision)
            if facts.against or facts.strike or is_to_go(latest, facts.post.verdict):
                status = DeliveryStatus.DROPPED
            else:
                await self.adapter.restore(facts.references)
        elif task is Task.NOTIFY:
            if delivery.interrupted:
                raise RefusedError("the service stopped while sending it, and it may have arrived")
            if facts.case_is_open:
                link = self.settings.address(f"/console/cases/{post.id}")
                await self.adapter.notify(f"A post waits for review: {link}", _key(delivery))
        else:
            # With the whole history in each, a post's edits would cost the square of their number.
            about = tuple(each for each in facts.post.earlier if each.revision == post.number)
            data = replace(facts.post, earlier=about)
            event = {"type": _EVENTS[task], "timestamp": delivery.ordered_at, "data": data}
            await self.adapter.call_back(_EVENT.dump_json(event).decode(), _key(delivery))
        return replace(delivery, status=status)

    async def _mute(self, delivery: Delivery, facts: _Facts, *, enforcing: bool) -> Delivery:
        now, standing = datetime.now(UTC), facts.post.standing
        told, unanswered = (
            end if end and end > now else None
            for end in (delivery.muted_until, delivery.perhaps_muted_until)
        )
        was_sent = told or unanswered
        until = standing.muted_until if standing and (facts.strike or was_sent) else None
        if until == told and not unanswered:
            return replace(delivery, status=DeliveryStatus.DROPPED)
        if not (enforcing or was_sent):
            return replace(delivery, status=DeliveryStatus.WATCHED)
        reference = facts.references[-1]
        found = await self.adapter.restricted_until(reference)
        precision = self.adapter.mute_precision
        is_own = found and any(abs(found - end) <= precision for end in facts.own_mutes)
        is_halfway = told and unanswered and isinstance(self.adapter, LiftsMutesToChangeThem)
        if until and (told or not facts.strike) and not (is_own or is_halfway):
            # An admin has lifted or replaced ours, and only a new strike brings another.
            return replace(delivery, status=DeliveryStatus.DROPPED)
        if found and found > now and not is_own:
            # Someone else's is never replaced: lifting ours would then lift theirs.
            if until and found < until:
                return replace(delivery, due_at=found)
            if not until:
                await asyncio.to_thread(self._note_mute, delivery, None)
            return replace(delivery, status=DeliveryStatus.DROPPED)
        if found and is_own:
            await asyncio.to_thread(self._note_mute, delivery, found)
            if until and abs(found - until) <= precision:
                # Some platforms announce each mute.
                return replace(delivery, status=DeliveryStatus.DONE)
        if until:
            # Or a mute whose answer is lost could never be lifted.
            await asyncio.to_thread(self._note_unanswered_mute, delivery, until)
        end = await self.adapter.mute(reference, until)
        await asyncio.to_thread(self._note_mute, delivery, until and (end or until))
        return replace(delivery, status=DeliveryStatus.DONE)

    def _after(self, error: Exception, delivery: Delivery) -> tuple[Delivery, float]:
        delivery = replace(delivery, error=storable(cause_of(error)))
        perhaps_sent = delivery.task is Task.NOTIFY and isinstance(error, TimeoutError)
        if isinstance(error, RefusedError) or perhaps_sent or delivery.attempts + 1 >= ATTEMPTS:
            return replace(delivery, status=DeliveryStatus.FAILED), 0
        pause = min(error.seconds or 0, _LONGEST_PAUSE) if isinstance(error, BusyError) else 0
        wait = timedelta(seconds=pause or 2 * 2**delivery.attempts)
        waits_alone = isinstance(error, BusyError) and error.alone
        return replace(delivery, due_at=datetime.now(UTC) + wait), 0 if waits_alone else pause

    def _lease(self, tasks: Sequence[Task]) -> Delivery | None:
        now, lease = datetime.now(UTC), timedelta(seconds=self.settings.queue.lease_seconds)
        # Mostly nothing is due, and asking should not take SQLite's one write lock.
        with self.database.reading() as db:
            if outbox.next_due(db, self.name, tasks, now, now + lease) is None:
                return None
        with self.database.writing() as db:
            if delivery := outbox.next_due(db, self.name, tasks, now, now + lease, lock=True):
                outbox.lease(db, delivery, datetime.now(UTC) + lease)
        return delivery

    def _facts(self, delivery: Delivery) -> _Facts:
        stored, anyone = delivery.post, Grant(role=Role.ADMIN)
        with self.database.reading() as db:
            post = look_up_in(db, anyone, stored.post_id, self.policy().strikes, stored.number)
            [revision] = (each for each in (*post.earlier, post) if each.revision == stored.number)
            outcome = post.outcome_for(stored.number)
            case = cases.find_case(db, stored.post_id, datetime.now(UTC))
            mutes = outbox.mutes_in_force(db, stored, datetime.now(UTC))
            bearer = origins.bearer_of(db, stored) if stored.is_name else None
            return _Facts(
                post=post,
                references=origins.references_of(db, bearer or stored.post_id),
                against=is_to_go(outcome, revision.verdict),
                strike=strikes.is_strike(db, stored),
                by_moderator=outcome is not None,
                case_is_open=case is not None and case.is_open,
                text_is_in_line=post.status is PostStatus.PENDING
                and not picture_queue.is_set_aside(db, post.id, post.revision),
                own_mutes=[
                    end for m in mutes for end in (m.muted_until, m.perhaps_muted_until) if end
                ],
            )

    def _note_unanswered_mute(self, delivery: Delivery, until: datetime) -> None:
        with self.database.writing() as db:
            outbox.note_unanswered_mute(db, delivery, until)

    def _note_mute(self, delivery: Delivery, until: datetime | None) -> None:
        post = delivery.post
        with self.database.writing() as db:
            # Whoever orders the author's mutes takes the same rows, in another order.
            strikes.lock_authors(db, [(post.community, str(post.author))])
            outbox.note_mute(db, delivery, until, datetime.now(UTC))

    def _settle(self, delivery: Delivery) -> None:
        with self.database.writing() as db:
            outbox.settle(db, delivery)
            if delivery.task is Task.RESTORE:
                if is_done := delivery.status is DeliveryStatus.DONE:
                    outbox.undo_removals(db, delivery.post.post_id)
                if is_done or delivery.error or delivery.interrupted:
                    outbox.reconsider_removals(db, delivery.post.post_id, datetime.now(UTC))


def is_to_go(outcome: Outcome | None, verdict: Verdict | None) -> bool:
    """A connection cannot edit a post, so it also removes one that a rule masks."""
    is_masked = outcome is None and verdict is not None and verdict.is_masked
    return is_masked or stands_against(outcome, verdict)


def _awaits_verdict(facts: _Facts, removal: Delivery) -> bool:
    """Whether an edit that is not judged yet may show that its author needs help."""
    return facts.text_is_in_line and facts.post.received_at < removal.ordered_at + _EDITS_AWAITED


def _key(delivery: Delivery) -> str:
    """The same for every attempt, and short enough for Discord's nonce."""
    post = delivery.post
    identity = f"{post.post_id} {post.number} {delivery.task} {delivery.round}"
    return hashlib.sha256(identity.encode()).hexdigest()[:24]
