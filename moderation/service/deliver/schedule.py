"""Put into the outbox what follows from a verdict, a case or a decision, in their transaction."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from moderation.domain.callers import Grant
from moderation.domain.deliveries import Delivery, DeliveryStatus, Task
from moderation.domain.posts import StoredRevision
from moderation.settings import Settings
from moderation.store.database import Database, Transaction
from moderation.store.deliver import outbox
from moderation.store.submit import origins

_LISTED = 50


class Listing(NamedTuple):
    latest: list[Delivery]
    total: int


def announce(
    db: Transaction, settings: Settings, task: Task, posts: Sequence[StoredRevision], now: datetime
) -> None:
    """Tell each connection of a post's community that has asked for notices or callbacks."""
    wanted = [
        (name, task, post)
        for name, own in settings.connections.items()
        if (own.notify if task is Task.NOTIFY else own.callback_url)
        for post in posts
        if post.community == settings.community_of(name)
    ]
    outbox.enqueue(db, wanted, now)


def sanction(
    db: Transaction, posts: Sequence[StoredRevision], due_at: datetime, mutes: Collection[str] = ()
) -> None:
    """Which of these are still called for is settled when they are delivered.

    Only the posts in `mutes` get a mute: an old strike would bring back one that an admin lifted.
    """
    names = origins.connections_of(db, [post.post_id for post in posts]) if posts else {}
    wanted = [
        (names[post.post_id], task, post)
        for post in posts
        if post.post_id in names
        for task in (Task.REMOVE, Task.MUTE)
        if task is Task.REMOVE or post.post_id in mutes
    ]
    for post in posts:
        if post.is_name and post.post_id in mutes and (bearer := origins.bearer_of(db, post)):
            wanted.append((origins.connections_of(db, [bearer])[bearer], Task.MUTE, post))
    removed = outbox.perhaps_removed(db, list(names)) if names else ()
    wanted += [(names[p.post_id], Task.RESTORE, p) for p in posts if p.post_id in removed]
    outbox.enqueue(db, wanted, due_at)


def listing(database: Database, caller: Grant, status: DeliveryStatus) -> Listing:
    with database.reading() as db:
        latest = outbox.with_status(db, caller.communities, status, _LISTED)
        return Listing(latest, outbox.count(db, caller.communities, status))


def retry_failed(database: Database, caller: Grant) -> None:
    with database.writing() as db:
        outbox.retry_failed(db, caller.communities, datetime.now(UTC))


def reconsider_mutes(db: Transaction, post: StoredRevision, now: datetime) -> None:
    """The lifted strike may have counted towards a mute that another post brought."""
    mutes = outbox.mutes_in_force(db, post, now)
    outbox.enqueue(db, [(each.connection, Task.MUTE, each.post) for each in mutes], now)
