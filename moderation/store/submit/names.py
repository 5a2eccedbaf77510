"""An author's display name is judged as a post of its own, and a new name is an edit of it."""

from collections.abc import Sequence

import sqlalchemy as sa

from moderation.domain.posts import Submission
from moderation.domain.review.cases import CaseStatus
from moderation.domain.verdicts import Action
from moderation.store.schema import cases, decisions, posts, revisions, verdicts
from moderation.store.submit.ids import id_of


def new_names(
    db: sa.Connection, batch: Sequence[tuple[str, Submission]]
) -> list[tuple[str, Submission]]:
    """Those that the posts bring anew, with their ids."""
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
        if not known.get(name_id)  # none yet, or erased
        or (known[name_id] != name.text and _is_change(db, at, post, name_id))
    ]


def _is_change(db: sa.Connection, post_id: str, post: Submission, name_id: str) -> bool:
    """A retry brings an old name again, and some platforms keep a name for each channel."""
    names = sa.select(revisions.c.author_name).order_by(revisions.c.id.desc()).limit(1)
    there = names.where(
        revisions.c.author == post.author,
        revisions.c.community == post.community,
        revisions.c.channel == post.channel,
        revisions.c.author_name.is_not(None),
    )
    if db.scalar(names.where(revisions.c.post_id == post_id)) == post.author_name:
        return False
    return db.scalar(there) != post.author_name or _went_unseen(db, name_id, post.author_name)


def _went_unseen(db: sa.Connection, name_id: str, name: str | None) -> bool:
    """Whether another channel's name overtook it, or took its case before a moderator decided."""
    is_decided = sa.exists().where(
        decisions.c.case_id == cases.c.id, decisions.c.revision_id == revisions.c.id
    )
    is_closed = cases.c.status.is_distinct_from(CaseStatus.OPEN)
    query = (
        sa.select((verdicts.c.action != Action.ALLOW) & is_closed & ~is_decided)
        .select_from(revisions.outerjoin(verdicts).outerjoin(cases, cases.c.post_id == name_id))
        .where(revisions.c.post_id == name_id, revisions.c.text == name)
    )
    stored = db.execute(query.order_by(revisions.c.number.desc()).limit(1)).first()
    return stored is None or bool(stored[0])
