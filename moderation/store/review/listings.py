"""List stored posts."""

from typing import Any

import sqlalchemy as sa

from moderation.domain.callers import Communities
from moderation.domain.posts import StoredRevision
from moderation.domain.review.listings import LISTED_CHARACTERS, Filters, ListedPost
from moderation.store.clauses import within
from moderation.store.review.history import WITH_OUTCOMES
from moderation.store.schema import cases, decisions, revisions, verdicts

SEARCHED_AT_ONCE = 50_000

LISTED = sa.select(
    *revisions.c["id", "community", "channel", "author", "received_at"],
    sa.func.substr(revisions.c.text, 1, LISTED_CHARACTERS).label("text"),
    sa.func.substr(verdicts.c.restored, 1, LISTED_CHARACTERS).label("restored"),
    *verdicts.c["action", "score", "category"],
    decisions.c.outcome,
    *cases.c["kind", "version", "deadline", "escalated", "claimed_until"],
)
_POSTS = LISTED.select_from(WITH_OUTCOMES)


def to_listed(db: sa.Connection, query: sa.Select[*tuple[Any, ...]]) -> list[ListedPost]:
    return [ListedPost(**row) for row in db.execute(query).mappings()]


def matching(filters: Filters, placed: sa.Table) -> list[sa.ColumnElement[bool]]:
    """`placed` is the table whose index on communities suits the query."""
    wanted = [
        (placed.c.community, filters.community),
        (revisions.c.author, filters.author),
        (verdicts.c.category, filters.category),
        (verdicts.c.action, filters.action),
        (cases.c.kind, filters.kind),
        (cases.c.escalated, filters.escalated or None),
    ]
    clauses = [column == value for column, value in wanted if value is not None]
    if filters.search:
        texts = (revisions.c.text, verdicts.c.restored)
        clauses.append(sa.or_(*(text.icontains(filters.search, autoescape=True) for text in texts)))
    return clauses


def browse(
    db: sa.Connection,
    communities: Communities,
    filters: Filters,
    before: int | None,
    limit: int,
) -> tuple[list[ListedPost], int | None]:
    """Newest first, and the `before` of the next page. A page searches only so many posts."""
    if before is None:
        before = 1 + (db.scalar(sa.select(sa.func.max(revisions.c.id))) or 0)
    oldest = 0 if filters.author else before - SEARCHED_AT_ONCE
    query = _POSTS.where(within(revisions, communities), *matching(filters, revisions))
    query = query.where(revisions.c.id.between(oldest, before - 1))
    lines = to_listed(db, query.order_by(revisions.c.id.desc()).limit(limit))
    following = lines[-1].id if len(lines) == limit else oldest
    return lines, following if following > 1 else None


def neighbours(db: sa.Connection, of: StoredRevision, each_way: int) -> list[ListedPost]:
    """The channel's posts around one, oldest first, with that one among them."""
    channel = _POSTS.where(revisions.c.community == of.community, revisions.c.channel == of.channel)
    before = channel.where(revisions.c.id <= of.id).order_by(revisions.c.id.desc())
    after = channel.where(revisions.c.id > of.id).order_by(revisions.c.id)
    earlier = to_listed(db, before.limit(each_way + 1))
    return earlier[::-1] + to_listed(db, after.limit(each_way))


def by_same_author(db: sa.Connection, of: StoredRevision, limit: int) -> list[ListedPost]:
    if not of.author:
        return []
    query = _POSTS.where(revisions.c.author == of.author, revisions.c.community == of.community)
    others = query.where(revisions.c.post_id != of.post_id)
    return to_listed(db, others.order_by(revisions.c.id.desc()).limit(limit))
