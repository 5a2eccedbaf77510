"""Read a post back with all that has happened to it."""

from dataclasses import fields
from typing import Any

import sqlalchemy as sa

from moderation.domain.cases import Decision, Outcome
from moderation.domain.posts import Post, PostStatus, Revision, Stored
from moderation.domain.verdicts import Category, Verdict
from moderation.store.schema import cases, decisions, keys, posts, revisions, verdicts
from moderation.store.verdict_rows import from_row

STORED = [revisions.c[field.name] for field in fields(Stored)]
# A revision with its verdict, its case and the decision in force.
WITH_OUTCOMES = (
    revisions.outerjoin(verdicts)
    .outerjoin(cases, cases.c.revision_id == revisions.c.id)
    .outerjoin(decisions, decisions.c.id == cases.c.decision_id)
)
_HISTORY = (
    sa.select(
        *posts.c["external_id", "community", "channel", "author"],
        *revisions.c["number", "text", "status", "received_at"],
        verdicts,
        cases.c.id.label("case_id"),
        *decisions.c["outcome", "category", "note", "decided_at"],
        keys.c.name.label("moderator"),
    )
    .select_from(WITH_OUTCOMES.join(posts, posts.c.id == revisions.c.post_id))
    .outerjoin(keys, keys.c.id == decisions.c.key_id)
    .where(revisions.c.post_id == sa.bindparam("post"))
    .order_by(revisions.c.number)
)


def to_stored(row: sa.Row[*tuple[Any, ...]]) -> Stored:
    return Stored(**{column.name: value for column, value in zip(STORED, row, strict=False)})


def find_revision(connection: sa.Connection, revision_id: int) -> Stored | None:
    return _first(connection, sa.select(*STORED).where(revisions.c.id == revision_id))


def latest_revision(connection: sa.Connection, post_id: str) -> Stored | None:
    query = sa.select(*STORED).where(revisions.c.post_id == post_id)
    return _first(connection, query.order_by(revisions.c.number.desc()).limit(1))


def revision_of_case(connection: sa.Connection, case_id: str) -> Stored | None:
    return _first(connection, sa.select(*STORED).join(cases).where(cases.c.id == case_id))


def find_verdict(connection: sa.Connection, revision_id: int) -> Verdict | None:
    row = connection.execute(verdicts.select().where(verdicts.c.revision_id == revision_id)).first()
    return from_row(row._mapping) if row else None


def find_post(connection: sa.Connection, post_id: str) -> Post | None:
    """It leaves `standing` empty, which depends on the policy."""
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
        standing=None,
        earlier=tuple(earlier),
        **vars(latest),
    )


def _first(connection: sa.Connection, query: sa.Select[*tuple[Any, ...]]) -> Stored | None:
    row = connection.execute(query).first()
    return to_stored(row) if row else None


def _revision(row: sa.RowMapping) -> Revision:
    decision = row["outcome"] and Decision(
        case_id=row["case_id"],
        decision=Outcome(row["outcome"]),
        category=row["category"] and Category(row["category"]),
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
