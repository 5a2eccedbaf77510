"""Accept posts: store them, and only then wake a worker."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from moderation.domain.callers import Grant
from moderation.domain.posts import Submission
from moderation.store.database import Database
from moderation.store.intake import add_posts


def submit(
    database: Database, caller: Grant, posts: Sequence[Submission], wake: Callable[[], None]
) -> list[str]:
    """Once this returns the posts are safe: a sweep finds them even if the wake-up is lost."""
    for post in posts:
        caller.require_sight(post.community)
    with database.writing() as connection:
        ids = add_posts(connection, posts, datetime.now(UTC))
    wake()
    return ids
