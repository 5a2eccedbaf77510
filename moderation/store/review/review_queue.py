"""The open cases: the urgent ones, and then the others, each by their deadline."""

from datetime import datetime

import sqlalchemy as sa

from moderation.domain.callers import Caller, Role
from moderation.domain.posts import Case
from moderation.domain.review.cases import URGENT, CaseKind, CaseStatus
from moderation.domain.review.listings import Filters, ListedPost
from moderation.store.clauses import within
from moderation.store.judge.verdict_rows import from_row
from moderation.store.review.listings import LISTED, matching, to_listed
from moderation.store.schema import IS_URGENT, cases, decisions, revisions, verdicts

IS_OPEN = cases.c.status == CaseStatus.OPEN
_TIERS = (IS_URGENT, cases.c.priority < URGENT)
_CASES = cases.join(revisions).outerjoin(verdicts)
_OPEN = (
    LISTED.select_from(_CASES.outerjoin(decisions, decisions.c.id == cases.c.decision_id))
    .where(IS_OPEN)
    .order_by(cases.c.deadline)
)


def waiting(db: sa.Connection, caller: Caller, filters: Filters, limit: int) -> list[ListedPost]:
    query = _OPEN.where(within(cases, caller.communities), *matching(filters, cases))
    return [post for tier in _TIERS for post in to_listed(db, query.where(tier).limit(limit))][
        :limit
    ]


def due_near(
    db: sa.Connection, caller: Caller, of: ListedPost, now: datetime, each_way: int
) -> list[ListedPost]:
    """Cases that `caller` may decide, from the same community. Copies are due close together."""
    free = _OPEN.where(cases.c.community == of.community, cases.c.revision_id != of.id).where(
        _within_rank(caller), _unclaimed(now) | (cases.c.claimed_by == caller.id)
    )
    sooner = free.where(cases.c.deadline < of.deadline).order_by(None)
    later = free.where(cases.c.deadline >= of.deadline)
    queries = (sooner.order_by(cases.c.deadline.desc()), later)
    return [line for query in queries for line in to_listed(db, query.limit(each_way))]


def claim_next(
    db: sa.Connection, caller: Caller, filters: Filters, now: datetime, until: datetime
) -> tuple[int, Case] | None:
    """The first case that nobody holds, with its revision's id."""
    free = (
        sa.select(
            *cases.c["id", "kind", "version", "opened_at", "deadline"],
            cases.c.revision_id.label("revision"),
            *revisions.c["post_id", "text", "community", "channel", "author"],
            verdicts,
        )
        .select_from(_CASES)
        .where(IS_OPEN, _unclaimed(now), _within_rank(caller))
        .where(cases.c.skipped_by.is_distinct_from(caller.id))
        .where(within(cases, caller.communities), *matching(filters, cases))
        .order_by(cases.c.deadline)
        .limit(1)
        .with_for_update(skip_locked=True, of=cases)
    )
    row = next((found for tier in _TIERS if (found := db.execute(free.where(tier)).first())), None)
    if row is None:
        return None
    db.execute(
        cases.update().where(cases.c.id == row.id).values(claimed_by=caller.id, claimed_until=until)
    )
    return row.revision, Case(
        id=row.id,
        post_id=row.post_id,
        community=row.community,
        channel=row.channel,
        author=row.author,
        text=row.text,
        verdict=from_row(row._mapping),
        kind=CaseKind(row.kind),
        version=row.version,
        opened_at=row.opened_at,
        deadline=row.deadline,
        claimed_until=until,
    )


def release_claims(db: sa.Connection, caller: Caller) -> None:
    held = cases.update().where(cases.c.claimed_by == caller.id)
    db.execute(held.values(claimed_by=None, claimed_until=None))


def _unclaimed(now: datetime) -> sa.ColumnElement[bool]:
    return sa.func.coalesce(cases.c.claimed_until, now) <= now


def _within_rank(caller: Caller) -> sa.ColumnElement[bool]:
    return sa.true() if caller.role is Role.ADMIN else ~cases.c.escalated
