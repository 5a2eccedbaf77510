"""The reports and appeals among a case's grounds."""

import sqlalchemy as sa

from moderation.domain.posts import StoredRevision
from moderation.domain.review.cases import COMPLAINTS, CaseKind, Complaint, FiledComplaint
from moderation.store.schema import grounds, revisions


def is_repeat(db: sa.Connection, post: StoredRevision, complaint: Complaint) -> bool:
    """A text is appealed once, and reported once by each reporter.

    Reports that name nobody can be told apart only by their reasons.
    """
    same = {"revision_id": post.id, "kind": complaint.kind, "reporter": complaint.reporter}
    if complaint.kind is CaseKind.REPORT and not complaint.reporter:
        same["reason"] = complaint.reason
    return db.scalar(sa.select(grounds.c.id).filter_by(**same).limit(1)) is not None


def complaints_of(db: sa.Connection, case_id: str, limit: int) -> list[FiledComplaint]:
    """Those that wait come first, and among them the appeals and then the oldest."""
    query = (
        sa.select(grounds, revisions.c.number)
        .join_from(grounds, revisions)
        .where(grounds.c.case_id == case_id, grounds.c.kind.in_(COMPLAINTS))
        .order_by(grounds.c.waiting.desc(), grounds.c.kind, grounds.c.id)
    )
    return [
        FiledComplaint(
            kind=CaseKind(row.kind),
            reporter=row.reporter,
            reason=row.reason,
            revision=row.number,
            filed_at=row.filed_at,
            waiting=row.waiting,
        )
        for row in db.execute(query.limit(limit))
    ]
