"""Store posts and their edits."""

import hashlib
import json
import secrets
import time
from collections.abc import Sequence
from datetime import datetime

import sqlalchemy as sa

from moderation.domain.posts import PostStatus, Submission
from moderation.domain.review.cases import CaseStatus
from moderation.store.clauses import insert
from moderation.store.schema import cases, posts, revisions
from moderation.store.submit.origins import without_outdated

_Latest = tuple[int, str | None, str | None]  # a revision's number, text and author


def add_posts(db: sa.Connection, batch: Sequence[Submission], now: datetime) -> list[str]:
    """The posts' ids. A text that repeats a post's latest one adds nothing; another is an edit."""
    ids = [id_of(post) for post in batch]
    current = without_outdated(db, list(zip(ids, batch, strict=True)))
    known = _create_missing(db, dict(reversed(current)))
    latest = _lock_latest(db, known) if known else {}
    added, edited = [], {}
    for post_id, post in current:
        number, text, author = latest.get(post_id, (0, None, post.author))
        if text != post.text:
            latest[post_id] = number + 1, post.text, author
            place = {"community": post.community, "channel": post.channel, "author": author}
            added.append({"post_id": post_id, "number": number + 1, "text": post.text, **place})
            if number:
                edited[post_id] = number + 1
    if added:
        pending = {"received_at": now, "status": PostStatus.PENDING, "attempts": 0}
        db.execute(revisions.insert(), [row | pending for row in added])
    if edited:
        _note_edits(db, edited)
    return ids


def new_id() -> str:
    """Random, behind the time, so that new rows are neighbours in an index."""
    return f"{time.time_ns() // 10**6:012x}{secrets.token_hex(10)}"


def id_of(post: Submission) -> str:
    """A platform's own id always maps to the same id of ours, so repeats meet in one row."""
    if post.external_id is None:
        return new_id()
    identity = json.dumps([post.community, post.channel, post.external_id])
    return hashlib.sha256(identity.encode()).hexdigest()[:32]


def _create_missing(db: sa.Connection, batch: dict[str, Submission]) -> list[str]:
    """Returns the ids that were there already."""
    if not batch:
        return []
    rows = [
        {
            "id": post_id,
            "external_id": post.external_id,
            "community": post.community,
            "channel": post.channel,
            "author": post.author,
            "latest_revision": 1,
        }
        # Every writer takes its rows in the same order, so that two cannot deadlock.
        for post_id, post in sorted(batch.items())
    ]
    add = insert(db, posts).on_conflict_do_nothing()
    created = db.scalars(add.returning(posts.c.id), rows)
    return list(batch.keys() - set(created))


def lock_posts(db: sa.Connection, ids: Sequence[str]) -> dict[str, int]:
    """Hold off edits to these posts until the commit; returns their latest revisions' numbers."""
    query = sa.select(posts.c.id, posts.c.latest_revision).where(posts.c.id.in_(ids))
    locked = db.execute(query.order_by(posts.c.id).with_for_update(key_share=True))
    return {row.id: row.latest_revision for row in locked}


def _lock_latest(db: sa.Connection, ids: list[str]) -> dict[str, _Latest]:
    # Two statements: only one that starts after the lock sees the edit that it waited for.
    lock_posts(db, ids)
    query = (
        sa.select(*revisions.c["post_id", "number", "text", "author"])
        .join(posts)
        .where(posts.c.id.in_(ids), revisions.c.number == posts.c.latest_revision)
    )
    return {row.post_id: (row.number, row.text, row.author) for row in db.execute(query)}


def _note_edits(db: sa.Connection, numbers: dict[str, int]) -> None:
    db.execute(
        posts.update().where(posts.c.id == sa.bindparam("post")),
        [{"post": post_id, "latest_revision": number} for post_id, number in numbers.items()],
    )
    supersede_cases(db, sa.select(revisions.c.id).where(revisions.c.post_id.in_(numbers)))


def supersede_cases(db: sa.Connection, outdated: sa.Select[int] | Sequence[int]) -> None:
    # Asking for "not decided" keeps the planner off the queue's index, which spans all open cases.
    db.execute(
        cases.update()
        .where(cases.c.revision_id.in_(outdated), cases.c.status != CaseStatus.DECIDED)
        .values(status=CaseStatus.SUPERSEDED, version=cases.c.version + 1)
    )
