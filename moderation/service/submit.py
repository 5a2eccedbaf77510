"""Accept posts: store them, and only then wake a worker."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from moderation.domain.callers import Grant
from moderation.domain.platforms import Message
from moderation.domain.posts import MAX_POST_CHARACTERS, Submission, storable
from moderation.store.database import Database
from moderation.store.intake import add_posts, id_of
from moderation.store.origins import note_origin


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


def submit_messages(
    database: Database, name: str, community: str, messages: Sequence[Message]
) -> None:
    """From a connection, where a text past the limit cannot be refused: it becomes several."""
    for message in messages:
        whole = Submission(
            text=storable(message.text),
            external_id=message.id and storable(message.id),
            community=community,
            channel=storable(message.channel),
            author=message.author and storable(message.author),
        )
        with database.writing() as connection:
            for start in range(0, len(whole.text), MAX_POST_CHARACTERS):
                post = replace(
                    whole,
                    text=whole.text[start : start + MAX_POST_CHARACTERS],
                    external_id=f"{whole.external_id} {start}" if start else whole.external_id,
                )
                if not message.reference or note_origin(connection, name, id_of(post), message):
                    add_posts(connection, [post], datetime.now(UTC))
