"""Report on a stored post."""

from moderation.domain.errors import NotFoundError
from moderation.domain.posts import Post
from moderation.store.database import Database
from moderation.store.history import find_post


def look_up(database: Database, post_id: str) -> Post:
    with database.reading() as connection:
        post = find_post(connection, post_id)
    if post is None:
        raise NotFoundError("no post has this id")
    return post
