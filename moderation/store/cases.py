"""The queue of review cases."""

from datetime import datetime

import sqlalchemy as sa

from moderation.domain.cases import CaseState, CaseStatus, Decision
from moderation.domain.posts import Case
from moderation.store.schema import cases, decisions, posts, revisions, verdicts
from moderation.store.verdict_rows import from_row


def claim_next(
    connection: sa.Connection, key_id: int, now: datetime, until: datetime
) -> Case | None:
    """The open case with the highest score that nobody holds."""
    case_id = connection.scalar(
        sa.select(cases.c.id)
        .where(
            cases.c.status == CaseStatus.OPEN, sa.func.coalesce(cases.c.claimed_until, now) <= now
        )
        .order_by(cases.c.priority.desc())
        .limit(1)
        .with_for_update(skip_locked=True)
    )
    if case_id is None:
        return None
    connection.execute(
        cases.update().where(cases.c.id == case_id).values(claimed_by=key_id, claimed_until=until)
    )
    row = connection.execute(
        sa.select(
            cases.c.opened_at,
            *revisions.c["post_id", "text"],
            *posts.c["community", "channel", "author"],
            verdicts,
        )
        .select_from(cases.join(revisions).join(posts).outerjoin(verdicts))
        .where(cases.c.id == case_id)
    ).one()
    return Case(
        id=case_id,
        post_id=row.post_id,
        community=row.community,
        channel=row.channel,
        author=row.author,
        text=row.text,
        verdict=from_row(row._mapping),
        opened_at=row.opened_at,
        claimed_until=until,
    )


def lock_case(connection: sa.Connection, case_id: str, now: datetime) -> CaseState | None:
    row = connection.execute(cases.select().where(cases.c.id == case_id).with_for_update()).first()
    if row is None:
        return None
    held = row.claimed_until is not None and row.claimed_until > now
    return CaseState(status=CaseStatus(row.status), holder=row.claimed_by if held else None)


def close_case(connection: sa.Connection, decision: Decision, key_id: int) -> None:
    connection.execute(
        cases.update().where(cases.c.id == decision.case_id).values(status=CaseStatus.DECIDED)
    )
    connection.execute(
        decisions.insert().values(
            case_id=decision.case_id,
            outcome=decision.decision,
            note=decision.note,
            key_id=key_id,
            decided_at=decision.decided_at,
        )
    )
