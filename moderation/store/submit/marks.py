"""What an erased text leaves behind, so that a platform's retry cannot bring it back.

A mark is a salt and 32 bits of a hash. It can confirm a guess at the text, but cannot give it.
"""

import hashlib
import secrets

import sqlalchemy as sa

from moderation.domain.posts import Submission
from moderation.store.schema import revisions


def marks_of(text: str, picture_keys: str) -> str:
    """A line for the text, and one for each picture."""
    return "\n".join(_mark(part, secrets.token_hex(8)) for part in (text, *picture_keys.split()))


def was_erased(
    db: sa.Connection, post_id: str, post: Submission, *which: sa.ColumnElement[bool]
) -> bool:
    """Whether it brings nothing but what was erased from this post, or from some of its texts."""
    query = sa.select(revisions.c.erased_mark).where(revisions.c.post_id == post_id, *which)
    query = query.where(revisions.c.erased_mark.is_not(None))
    marks = [mark for each in db.scalars(query) for mark in each.splitlines()]
    return bool(marks) and all(
        any(_mark(part, mark.split()[0]) == mark for mark in marks)
        for part in filter(None, (post.text, *post.picture_keys.split()))
    )


def was_erased_as(db: sa.Connection, post_id: str, number: int, post: Submission) -> bool:
    return was_erased(db, post_id, post, revisions.c.number == number)


def _mark(text: str, salt: str) -> str:
    return f"{salt} {hashlib.blake2b(text.encode(), digest_size=4, key=salt.encode()).hexdigest()}"
