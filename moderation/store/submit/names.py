"""An author's display name is judged as a post of its own, and a new name is an edit of it."""

from collections.abc import Sequence

import sqlalchemy as sa

from moderation.domain.posts import Submission
from moderation.store.schema import posts, revisions
from moderation.store.submit.ids import id_of


def new_names(
    db: sa.Connection, batch: Sequence[tuple[str, Submission]]
) -> list[tuple[str, Submission]]:
    """Those that the posts bring for the first time, with their ids."""
    named = [(at, post, name) for at, post in batch if (name := post.name())]
    if not named:
        return []
    ids = [id_of(name) for _, _, name in named]
    query = sa.select(posts.c.id, revisions.c.text).join(revisions)
    query = query.where(posts.c.id.in_(ids), revisions.c.number == posts.c.latest_revision)
    known = {row.id: row.text for row in db.execute(query)}
    return [
        (name_id, name)
        for name_id, (at, post, name) in zip(ids, named, strict=True)
        if name_id not in known or (known[name_id] != name.text and _is_change(db, at, post))
    ]


def _is_change(db: sa.Connection, post_id: str, post: Submission) -> bool:
    """A retry brings an old name again, and some platforms keep a name for each channel."""
    names = sa.select(revisions.c.author_name).order_by(revisions.c.id.desc()).limit(1)
    there = names.where(
        revisions.c.author == post.author,
        revisions.c.community == post.community,
        revisions.c.channel == post.channel,
        revisions.c.author_name.is_not(None),
    )
    return all(
        db.scalar(query) != post.author_name
        for query in (there, names.where(revisions.c.post_id == post_id))
    )
