"""Read a post back with all that has happened to it."""

import sqlalchemy as sa

from moderation.domain.cases import Decision, Outcome
from moderation.domain.posts import Post, PostStatus, Revision
from moderation.store.schema import cases, decisions, keys, posts, revisions, verdicts
from moderation.store.verdict_rows import from_row

_HISTORY = (
    sa.select(
        *posts.c["external_id", "community", "channel", "author"],
        *revisions.c["number", "text", "status", "received_at"],
        verdicts,
        cases.c.id.label("case_id"),
        *decisions.c["outcome", "note", "decided_at"],
        keys.c.name.label("moderator"),
    )
    .select_from(posts.join(revisions).outerjoin(verdicts))
    .outerjoin(cases, cases.c.revision_id == revisions.c.id)
    .outerjoin(decisions, decisions.c.case_id == cases.c.id)
    .outerjoin(keys, keys.c.id == decisions.c.key_id)
    .where(posts.c.id == sa.bindparam("post"))
    .order_by(revisions.c.number)
)


def find_post(connection: sa.Connection, post_id: str) -> Post | None:
    rows = connection.execute(_HISTORY, {"post": post_id}).mappings().all()
    if not rows:
        return None
    *earlier, latest = map(_revision, rows)
    return Post(
        id=post_id,
        external_id=rows[0]["external_id"],
        community=rows[0]["community"],
        channel=rows[0]["channel"],
        author=rows[0]["author"],
        earlier=tuple(earlier),
        **vars(latest),
    )


def _revision(row: sa.RowMapping) -> Revision:
    decision = row["outcome"] and Decision(
        case_id=row["case_id"],
        decision=Outcome(row["outcome"]),
        note=row["note"],
        moderator=row["moderator"],
        decided_at=row["decided_at"],
    )
    return Revision(
        revision=row["number"],
        text=row["text"],
        status=PostStatus(row["status"]),
        received_at=row["received_at"],
        verdict=from_row(row),
        case_id=row["case_id"],
        decision=decision,
    )
