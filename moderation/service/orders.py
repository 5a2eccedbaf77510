"""Put into the outbox what follows from a verdict, a case or a decision, in their transaction."""

from collections.abc import Sequence
from datetime import UTC, datetime

from moderation.domain.callers import Grant
from moderation.domain.deliveries import Task
from moderation.domain.posts import Stored
from moderation.settings import Settings
from moderation.store import origins, outbox
from moderation.store.database import Connection, Database


def announce(
    connection: Connection, settings: Settings, task: Task, posts: Sequence[Stored], now: datetime
) -> None:
    """Tell each connection of a post's community that has asked for notices or callbacks."""
    wanted = [
        (name, task, post)
        for name, own in settings.connections.items()
        if (own.notify if task is Task.NOTIFY else own.callback_url)
        for post in posts
        if post.community == settings.community_of(name)
    ]
    outbox.order(connection, wanted, now)


def sanction(connection: Connection, posts: Sequence[Stored], due_at: datetime) -> None:
    """Whether a removal or a mute is still called for is settled when it is delivered."""
    names = origins.connections_of(connection, [post.post_id for post in posts]) if posts else {}
    wanted = [
        (names[post.post_id], task, post)
        for post in posts
        if post.post_id in names
        for task in (Task.REMOVE, Task.MUTE)
    ]
    outbox.order(connection, wanted, due_at)


def retry_failed(database: Database, caller: Grant) -> None:
    with database.writing() as connection:
        outbox.retry_failed(connection, caller.communities, datetime.now(UTC))


def reconsider_mutes(connection: Connection, post: Stored, now: datetime) -> None:
    """The lifted strike may have counted towards a mute that another post brought."""
    mutes = outbox.mutes_in_force(connection, post, now)
    outbox.order(connection, [(each.connection, Task.MUTE, each.post) for each in mutes], now)
