"""Turn a connection's messages into posts."""

from collections.abc import Iterator

from moderation.domain.platforms import Message
from moderation.domain.posts import MAX_POST_CHARACTERS, Origin, Submission, storable


def submissions(message: Message, connection: str, community: str) -> Iterator[Submission]:
    """A platform's text past the limit cannot be refused, so it becomes several posts."""
    text, known_as = storable(message.text), message.id and storable(message.id)
    origin = Origin(connection=connection, reference=message.reference, stamp=message.stamp)
    for start in range(0, len(text), MAX_POST_CHARACTERS):
        yield Submission(
            text=text[start : start + MAX_POST_CHARACTERS],
            external_id=f"{known_as} {start}" if start and known_as else known_as,
            community=community,
            channel=storable(message.channel),
            author=message.author and storable(message.author),
            origin=origin if message.reference else None,
        )
