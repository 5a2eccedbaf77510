"""Record a decision on a case, and take one back."""

from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from moderation.domain.callers import Caller
from moderation.domain.posts import PostStatus, StoredRevision
from moderation.domain.review.cases import (
    COMPLAINTS,
    CaseKind,
    CaseState,
    CaseStatus,
    Choice,
    DecisionStatus,
    Outcome,
)
from moderation.store.review.cases import UNCLAIMED, change
from moderation.store.review.history import REVISION_COLUMNS, to_revision
from moderation.store.schema import (
    IS_WAITING,
    NOTABLE,
    cases,
    decisions,
    grounds,
    revisions,
    skips,
    verdicts,
)


class LastDecision(NamedTuple):
    outcome: Outcome
    category: str | None
    posts: dict[int, StoredRevision]  # by decision: several, if they were a wave


def add(
    db: sa.Connection,
    case: CaseState,
    post: StoredRevision,
    choice: Choice,
    *,
    by: Caller,
    seen: int,
    strikes: bool,
    now: datetime,
) -> None:
    """A report that came after the version that was `seen` keeps the case open."""
    replaced = decisions.update().filter_by(revision_id=post.id, status=DecisionStatus.IN_FORCE)
    replaced = replaced.values(status=DecisionStatus.REPLACED)
    was_sampled = db.scalars(replaced.returning(decisions.c.sampled)).all()
    new = decisions.insert().values(
        case_id=case.id,
        revision_id=post.id,
        status=DecisionStatus.IN_FORCE,
        outcome=choice.outcome,
        category=choice.category,
        note=choice.note,
        strikes=strikes,
        key_id=by.id,
        decided_at=now,
        community=post.community,
        action=sa.select(verdicts.c.action).filter_by(revision_id=post.id).scalar_subquery(),
        sampled=CaseKind.SAMPLE in case.kinds or any(was_sampled),
    )
    decision_id = db.scalar(new.returning(decisions.c.id))
    waiting = (grounds.c.case_id == case.id, IS_WAITING)
    answered = grounds.c.kind.not_in(COMPLAINTS) | (grounds.c.version <= seen)
    db.execute(
        grounds.update().where(*waiting, answered).values(waiting=False, decision_id=decision_id)
    )
    unseen = db.scalar(sa.select(sa.exists().where(*waiting)))
    status = CaseStatus.OPEN if unseen else CaseStatus.DECIDED
    decided = {"status": status, "decision_id": decision_id, "category": choice.category}
    change(db, case.id, **decided, **NOTABLE, **UNCLAIMED)
    db.execute(skips.delete().where(skips.c.case_id == case.id))


def take_back(db: sa.Connection, case: CaseState, decision_id: int) -> None:
    """The decision before it is in force again, and the grounds that it answered wait again."""
    db.execute(decisions.update().filter_by(id=decision_id).values(status=DecisionStatus.UNDONE))
    standing = (decisions.c.case_id == case.id, decisions.c.status != DecisionStatus.UNDONE)
    earlier = db.scalar(sa.select(sa.func.max(decisions.c.id)).where(*standing))
    db.execute(decisions.update().filter_by(id=earlier).values(status=DecisionStatus.IN_FORCE))
    answered = grounds.update().filter_by(case_id=case.id, decision_id=decision_id)
    db.execute(answered.values(waiting=True, decision_id=None))
    change(db, case.id, status=CaseStatus.OPEN, decision_id=earlier, **NOTABLE)


def last_by(db: sa.Connection, by: Caller, since: datetime) -> LastDecision | None:
    """Of their decisions that nobody has replaced, on texts that have not been erased."""
    latest = (
        sa.select(*REVISION_COLUMNS, decisions.c.id.label("decision_id"))
        .add_columns(*decisions.c["decided_at", "outcome", "category"])
        .join_from(decisions, revisions, revisions.c.id == decisions.c.revision_id)
        .join(cases, (cases.c.id == decisions.c.case_id) & (cases.c.decision_id == decisions.c.id))
        .where(decisions.c.key_id == by.id, decisions.c.decided_at > since)
        .where(revisions.c.status != PostStatus.ERASED)
    )
    last = db.execute(latest.order_by(decisions.c.decided_at.desc()).limit(1)).first()
    if last is None:
        return None
    together = latest.where(decisions.c.decided_at == last.decided_at).order_by(decisions.c.id)
    posts = {row.decision_id: to_revision(row) for row in db.execute(together)}
    return LastDecision(Outcome(last.outcome), last.category, posts)
