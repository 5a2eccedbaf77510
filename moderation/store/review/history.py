"""Read a post back with all that has happened to it."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import fields
from typing import Any

import sqlalchemy as sa

from moderation.domain.posts import Post, PostStatus, Revision, StoredRevision
from moderation.domain.review.cases import Decision, DecisionStatus, Outcome
from moderation.domain.verdicts import Verdict
from moderation.store.bulk import among
from moderation.store.judge.verdict_rows import from_row
from moderation.store.schema import (
    AWAITS_PICTURES,
    cases,
    decisions,
    keys,
    posts,
    revisions,
    verdicts,
)

_REVISION_FIELDS = [field.name for field in fields(StoredRevision)]
REVISION_COLUMNS = [revisions.c[name] for name in _REVISION_FIELDS]
IN_FORCE = (decisions.c.revision_id == revisions.c.id) & (
    decisions.c.status == DecisionStatus.IN_FORCE
)
# A revision with its verdict and the decision in force on it.
WITH_OUTCOMES = revisions.outerjoin(verdicts).outerjoin(decisions, IN_FORCE)
# A revision with its verdict, once for each decision on it that was not undone.
WITH_DECISIONS = revisions.outerjoin(verdicts).outerjoin(
    decisions,
    (decisions.c.revision_id == revisions.c.id) & (decisions.c.status != DecisionStatus.UNDONE),
)
DECISION_COLUMNS = (
    *decisions.c["outcome", "note", "decided_at"],
    decisions.c.category.label("corrected_to"),
    keys.c.name.label("moderator"),
)
_REVISIONS = (
    sa.select(
        *posts.c["id", "external_id", "community", "channel", "author"],
        *revisions.c["number", "text", "status", "received_at"],
        *revisions.c["sent_at", "author_name", "metadata", "is_name"],
        verdicts,
        cases.c.id.label("case_id"),
        *DECISION_COLUMNS,
    )
    .select_from(WITH_OUTCOMES.join(posts, posts.c.id == revisions.c.post_id))
    .outerjoin(cases, cases.c.post_id == posts.c.id)
    .outerjoin(keys, keys.c.id == decisions.c.key_id)
)
_UNEDITED = _REVISIONS.where(among(posts.c.id, "posts"), posts.c.latest_revision == 1)
_HISTORY = _REVISIONS.where(revisions.c.post_id == sa.bindparam("post")).order_by(
    revisions.c.number
)
# A post can be edited without end, so only so much of its history is read.
_HISTORY_CHARACTERS, _COST_OF_AN_EDIT = 500_000, 1_000
_COST_OF_A_PICTURE_KEY = 30  # for each of its characters; its picture's text is in the verdict
_each = revisions.alias()
_LENGTH = sa.func.length(_each.c.text) + _COST_OF_A_PICTURE_KEY * sa.func.length(
    _each.c.picture_keys
)
_NEWEST = (
    sa.select(_each.c.number, _LENGTH.label("length"))
    .where(_each.c.post_id == sa.bindparam("post"))
    .order_by(_each.c.number.desc())
    .limit(_HISTORY_CHARACTERS // _COST_OF_AN_EDIT)
    .subquery()
)
_SIZE = sa.func.sum(_NEWEST.c.length + _COST_OF_AN_EDIT).over(order_by=_NEWEST.c.number.desc())
_SIZES = sa.select(_NEWEST.c.number, _SIZE.label("size")).subquery()
_OLDEST_READ = sa.select(sa.func.min(_SIZES.c.number)).where(_SIZES.c.size <= _HISTORY_CHARACTERS)
_RECENT_HISTORY = _HISTORY.where(revisions.c.number >= _OLDEST_READ.scalar_subquery())


def to_revision(row: sa.Row[*tuple[Any, ...]]) -> StoredRevision:
    return StoredRevision(**dict(zip(_REVISION_FIELDS, row, strict=False)))


def find_revision(db: sa.Connection, revision_id: int) -> StoredRevision | None:
    return _first(db, sa.select(*REVISION_COLUMNS).where(revisions.c.id == revision_id))


def find_revisions(db: sa.Connection, revision_ids: Collection[int]) -> dict[int, StoredRevision]:
    rows = db.execute(sa.select(*REVISION_COLUMNS).where(revisions.c.id.in_(revision_ids)))
    return {row.id: to_revision(row) for row in rows}


def texts_of(db: sa.Connection, post_id: str, numbers: Collection[int]) -> dict[int, str]:
    query = sa.select(*revisions.c["number", "text"]).where(revisions.c.post_id == post_id)
    return {
        row.number: row.text for row in db.execute(query.where(revisions.c.number.in_(numbers)))
    }


def any_erased(db: sa.Connection, among: Iterable[StoredRevision]) -> bool:
    erased = (
        revisions.c.id.in_([each.id for each in among]),
        revisions.c.status == PostStatus.ERASED,
    )
    return bool(db.scalar(sa.select(sa.exists().where(*erased))))


def latest_revision(db: sa.Connection, post_id: str) -> StoredRevision | None:
    query = sa.select(*REVISION_COLUMNS).where(revisions.c.post_id == post_id)
    return _first(db, query.order_by(revisions.c.number.desc()).limit(1))


def revision_of_case(db: sa.Connection, case_id: str) -> StoredRevision | None:
    return _first(db, sa.select(*REVISION_COLUMNS).join(cases).where(cases.c.id == case_id))


def find_verdict(db: sa.Connection, revision_id: int) -> Verdict | None:
    row = db.execute(verdicts.select().where(verdicts.c.revision_id == revision_id)).first()
    return from_row(row._mapping) if row else None


def approved_texts(db: sa.Connection, post_ids: Collection[str]) -> dict[str, StoredRevision]:
    """By post, the text that its latest decision approved."""
    query = (
        sa.select(*REVISION_COLUMNS)
        .join_from(cases, decisions, decisions.c.id == cases.c.decision_id)
        .join(revisions, revisions.c.id == decisions.c.revision_id)
        .where(cases.c.post_id.in_(post_ids), decisions.c.outcome == Outcome.APPROVE)
    )
    return {row.post_id: to_revision(row) for row in db.execute(query)}


def find_post(db: sa.Connection, post_id: str, about: int | None = None) -> Post | None:
    """It leaves `standing` empty, which depends on the policy.

    With `about`, it leaves out the earlier texts but for that one and those that were decided.
    """
    bearing = revisions.c.number.in_([about, posts.c.latest_revision]) | decisions.c.id.is_not(None)
    query = _RECENT_HISTORY if about is None else _HISTORY.where(bearing)
    rows = db.execute(query, {"post": post_id}).mappings().all()
    return _post(rows) if rows else None


def find_posts(db: sa.Connection, post_ids: Collection[str]) -> dict[str, Post]:
    """Like `find_post`, with one query for all that have never been edited."""
    rows = db.execute(_UNEDITED, {"posts": post_ids}).mappings().all() if post_ids else ()
    found = {row["id"]: _post([row]) for row in rows}
    others = (find_post(db, post_id) for post_id in set(post_ids) - found.keys())
    return found | {post.id: post for post in others if post}


def _post(rows: Sequence[sa.RowMapping]) -> Post:
    *earlier, latest = map(_revision, rows)
    return Post(
        id=rows[0]["id"],
        external_id=rows[0]["external_id"],
        community=rows[0]["community"],
        channel=rows[0]["channel"],
        author=rows[0]["author"],
        is_name=rows[0]["is_name"],
        standing=None,
        earlier=tuple(earlier),
        **vars(latest),
    )


def _first(db: sa.Connection, query: sa.Select[*tuple[Any, ...]]) -> StoredRevision | None:
    row = db.execute(query).first()
    return to_revision(row) if row else None


def to_decision(row: sa.RowMapping) -> Decision | None:
    """From DECISION_COLUMNS and a `case_id`."""
    if row["outcome"] is None:
        return None
    return Decision(
        case_id=row["case_id"],
        decision=Outcome(row["outcome"]),
        category=row["corrected_to"],
        note=row["note"],
        moderator=row["moderator"],
        decided_at=row["decided_at"],
    )


def _revision(row: sa.RowMapping) -> Revision:
    return Revision(
        revision=row["number"],
        text=row["text"],
        status=PostStatus(
            PostStatus.PENDING if row["status"] == AWAITS_PICTURES else row["status"]
        ),
        received_at=row["received_at"],
        sent_at=row["sent_at"],
        author_name=row["author_name"],
        metadata=row["metadata"],
        verdict=from_row(row),
        case_id=row["case_id"],
        decision=to_decision(row),
    )
