"""Accept posts: store them, and only then wake a worker."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from moderation.domain.callers import Grant
from moderation.domain.errors import ForbiddenError, TooSoonError
from moderation.domain.platforms import Message
from moderation.domain.posts import MAX_POST_CHARACTERS, Submission, storable
from moderation.service.submit.limits import Backlog
from moderation.settings import Settings
from moderation.store.database import Database
from moderation.store.submit.origins import note_origin
from moderation.store.submit.posts import add_posts, id_of


class Intake:
    """Once a method returns its posts are safe: a sweep finds them even if the wake-up is lost."""

    def __init__(self, database: Database, settings: Settings, wake: Callable[[], None]) -> None:
        self._database = database
        self._backlog = Backlog(database, settings.queue.backlog)
        self._wake = wake

    def submit(self, caller: Grant, posts: Sequence[Submission]) -> list[str]:
        """All of them, or none."""
        self._admit(caller, posts)
        return self._store(posts)

    def submit_each(self, sent: Sequence[tuple[Grant, Submission]]) -> list[str | Exception]:
        """Several callers' posts in one transaction. Each gets its id, or its own refusal."""
        refused: dict[int, Exception] = {}
        for place, (caller, post) in enumerate(sent):
            try:
                self._admit(caller, [post])
            except (ForbiddenError, TooSoonError) as refusal:
                refused[place] = refusal
        ids = iter(self._store([post for at, (_, post) in enumerate(sent) if at not in refused]))
        return [refused.get(place) or next(ids) for place in range(len(sent))]

    def _admit(self, caller: Grant, posts: Sequence[Submission]) -> None:
        for post in posts:
            caller.require_sight(post.community)
        self._backlog.admit(posts)

    def _store(self, posts: Sequence[Submission]) -> list[str]:
        if not posts:
            return []
        with self._database.writing() as db:
            ids = add_posts(db, posts, datetime.now(UTC))
        self._wake()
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
        with database.writing() as db:
            for start in range(0, len(whole.text), MAX_POST_CHARACTERS):
                post = replace(
                    whole,
                    text=whole.text[start : start + MAX_POST_CHARACTERS],
                    external_id=f"{whole.external_id} {start}" if start else whole.external_id,
                )
                if not message.reference or note_origin(db, name, id_of(post), message):
                    add_posts(db, [post], datetime.now(UTC))
