"""Open review cases, and change them."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from moderation.domain.callers import Caller
from moderation.domain.posts import StoredRevision
from moderation.domain.review.cases import (
    CaseKind,
    CaseState,
    CaseStatus,
    Choice,
    Complaint,
    Outcome,
    deadline,
)
from moderation.store.clauses import insert
from moderation.store.review.history import REVISION_COLUMNS, to_revision
from moderation.store.schema import cases, complaints, decisions, posts, revisions
from moderation.store.submit.posts import lock_posts, new_id

_UNCLAIMED = {"claimed_by": None, "claimed_until": None}
_STATES = sa.select(
    cases, (revisions.c.number != posts.c.latest_revision).label("edited")
).select_from(cases.join(revisions).join(posts))


class NewCase(NamedTuple):
    revision: StoredRevision
    kind: CaseKind
    severity: float


def open_cases(
    db: sa.Connection, new: Sequence[NewCase], now: datetime, deadline_hours: float
) -> None:
    """A revision that has a case already keeps it."""
    if not new:
        return
    latest = lock_posts(db, [revision.post_id for revision, _, _ in new])
    rows = [
        {
            "id": new_id(),
            "revision_id": revision.id,
            "community": revision.community,
            "kind": kind,
            "status": CaseStatus.OPEN
            if revision.number == latest[revision.post_id]
            else CaseStatus.SUPERSEDED,
            "priority": severity,
            "opened_at": now,
            "deadline": deadline(now, severity, deadline_hours),
        }
        for revision, kind, severity in new
    ]
    db.execute(insert(db, cases).on_conflict_do_nothing(), rows)


def lock_cases(
    db: sa.Connection, new: Sequence[NewCase], now: datetime, deadline_hours: float
) -> dict[StoredRevision, CaseState]:
    """The revisions' cases, opened where there is none, and held until the commit."""
    open_cases(db, new, now, deadline_hours)
    by_id = {each.revision.id: each.revision for each in new}
    query = _STATES.where(cases.c.revision_id.in_(by_id)).order_by(cases.c.id)
    rows = db.execute(query.with_for_update(of=cases))
    return {by_id[row.revision_id]: _state(row, now) for row in rows}


def find_case(db: sa.Connection, revision: StoredRevision, now: datetime) -> CaseState | None:
    row = db.execute(_STATES.where(cases.c.revision_id == revision.id)).first()
    return _state(row, now) if row else None


def _state(row: Any, now: datetime) -> CaseState:
    held = row.claimed_until is not None and row.claimed_until > now
    return CaseState(
        id=row.id,
        status=CaseStatus(row.status),
        kind=CaseKind(row.kind),
        version=row.version,
        deadline=row.deadline,
        escalated=row.escalated,
        edited=row.edited,
        holder=row.claimed_by if held else None,
        decision_id=row.decision_id,
    )


def close(db: sa.Connection, case: CaseState, choice: Choice, by: Caller, now: datetime) -> None:
    add = decisions.insert().values(
        case_id=case.id,
        outcome=choice.outcome,
        category=choice.category,
        note=choice.note,
        key_id=by.id,
        decided_at=now,
        replaces_id=case.decision_id,
    )
    decision_id = db.scalar(add.returning(decisions.c.id))
    _change(db, case, status=CaseStatus.DECIDED, decision_id=decision_id, **_UNCLAIMED)


def take_back(db: sa.Connection, case: CaseState, by: Caller, until: datetime) -> Outcome | None:
    """Reopen a case for `by`; returns the outcome that is in force again."""
    replaced = sa.select(decisions.c.replaces_id).where(decisions.c.id == case.decision_id)
    earlier = db.execute(
        decisions.select().where(decisions.c.id == replaced.scalar_subquery())
    ).first()
    status = CaseStatus.SUPERSEDED if case.edited else CaseStatus.OPEN
    claim = {"claimed_by": by.id, "claimed_until": until}
    _change(db, case, status=status, decision_id=earlier and earlier.id, **claim)
    return Outcome(earlier.outcome) if earlier else None


def last_decided(db: sa.Connection, by: Caller, since: datetime) -> dict[int, StoredRevision]:
    """By decision, the revisions that `by` last decided: several, if they were a wave."""
    in_force = (
        sa.select(*REVISION_COLUMNS, decisions.c.id.label("decision_id"), decisions.c.decided_at)
        .select_from(decisions.join(cases, cases.c.id == decisions.c.case_id).join(revisions))
        .where(decisions.c.key_id == by.id, decisions.c.decided_at > since)
        .where(cases.c.decision_id == decisions.c.id)
    )
    last = db.execute(in_force.order_by(decisions.c.decided_at.desc()).limit(1)).first()
    if last is None:
        return {}
    together = in_force.where(decisions.c.decided_at == last.decided_at).order_by(decisions.c.id)
    return {row.decision_id: to_revision(row) for row in db.execute(together)}


def escalate(db: sa.Connection, case: CaseState) -> None:
    _change(db, case, status=CaseStatus.OPEN, escalated=True, **_UNCLAIMED)


def skip(db: sa.Connection, revision: StoredRevision, by: Caller) -> None:
    own = cases.update().where(cases.c.revision_id == revision.id)
    db.execute(own.values(skipped_by=by.id))


def add_complaint(
    db: sa.Connection, revision: StoredRevision, complaint: Complaint, now: datetime
) -> bool:
    """Whether it is new: a reporter reports a text once, and its author appeals once."""
    add = insert(db, complaints).values(
        revision_id=revision.id,
        kind=complaint.kind,
        reporter=complaint.reporter,
        reason=complaint.reason,
        filed_at=now,
    )
    return bool(db.scalar(add.on_conflict_do_nothing().returning(complaints.c.kind)))


def complaints_of(db: sa.Connection, revision: StoredRevision, limit: int) -> list[Complaint]:
    """The appeal first, and then the newest reports."""
    query = complaints.select().where(complaints.c.revision_id == revision.id).limit(limit)
    return [
        Complaint(kind=CaseKind(row.kind), reporter=row.reporter, reason=row.reason)
        for row in db.execute(query.order_by(complaints.c.kind, complaints.c.filed_at.desc()))
    ]


def reopen(
    db: sa.Connection, case: CaseState, kind: CaseKind, now: datetime, due: datetime
) -> None:
    """An open case keeps its version, or a stream of reports would stop anyone deciding it."""
    if case.status is CaseStatus.OPEN:
        change = cases.update().where(cases.c.id == case.id)
        db.execute(change.values(kind=kind, deadline=min(due, case.deadline)))
    else:
        fresh = {"opened_at": now, "deadline": due, "escalated": False, "skipped_by": None}
        _change(db, case, status=CaseStatus.OPEN, kind=kind, **fresh)


def _change(db: sa.Connection, case: CaseState, **values: Any) -> None:
    change = cases.update().where(cases.c.id == case.id)
    db.execute(change.values(version=cases.c.version + 1, **values))
