"""What an erased text leaves behind, so that a platform's retry cannot bring it back.

A mark is a salt and 32 bits of a hash. It can confirm a guess at the text, but cannot give it.
"""

import hashlib
import secrets

import sqlalchemy as sa

from moderation.store.schema import revisions


def mark_of(text: str, salt: str | None = None) -> str:
    salt = salt or secrets.token_hex(8)
    return f"{salt} {hashlib.blake2b(text.encode(), digest_size=4, key=salt.encode()).hexdigest()}"


def was_erased(db: sa.Connection, post_id: str, text: str) -> bool:
    marks = sa.select(revisions.c.erased_mark).where(revisions.c.post_id == post_id)
    return any(mark_of(text, mark.split()[0]) == mark for mark in db.scalars(marks) if mark)
