"""The fingerprints of decided posts. They point at the texts, and hold no copy."""

from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from moderation.domain.posts import StoredRevision
from moderation.domain.review.cases import DecisionStatus, Outcome
from moderation.domain.review.listings import LISTED_CHARACTERS
from moderation.store.bulk import among
from moderation.store.pictures.files import is_named_by
from moderation.store.review.history import IN_FORCE
from moderation.store.schema import decisions, pictures, precedents, revisions, verdicts

# A subquery, so that PostgreSQL looks each one up and does not hash the whole table.
_DECISION = sa.select(decisions.c.id).where(
    decisions.c.revision_id == precedents.c.revision_id,
    decisions.c.status == DecisionStatus.IN_FORCE,
)
# One row a fingerprint, or each post of a wave would fetch all of the wave that was removed.
# The decisions give the order, since an undo stores an old one's fingerprints anew.
_LATEST = (
    sa.select(precedents.c.fingerprint, sa.func.max(_DECISION.scalar_subquery()).label("decision"))
    .where(among(precedents.c.fingerprint, "wanted"))
    .group_by(precedents.c.fingerprint)
    .subquery()
)
_FIND = sa.select(
    _LATEST.c.fingerprint,
    decisions.c.outcome,
    verdicts.c.action,
    sa.func.substr(revisions.c.text, 1, LISTED_CHARACTERS),
    sa.func.substr(sa.func.coalesce(verdicts.c.restored, ""), 1, LISTED_CHARACTERS),
    decisions.c.decided_at,
).select_from(
    _LATEST.join(decisions, decisions.c.id == _LATEST.c.decision)
    .join(revisions, revisions.c.id == decisions.c.revision_id)
    .outerjoin(verdicts, verdicts.c.revision_id == revisions.c.id)
)


class Decided(NamedTuple):
    outcome: str
    action: str | None  # its verdict's
    text: str  # both texts stop after LISTED_CHARACTERS
    restored: str
    at: datetime


def forget(db: sa.Connection, revision: StoredRevision) -> Outcome | None:
    """Returns what was remembered."""
    gone = precedents.delete().where(precedents.c.revision_id == revision.id)
    return next(map(Outcome, db.scalars(gone.returning(precedents.c.outcome)).all()), None)


def add(
    db: sa.Connection, revision: StoredRevision, outcome: Outcome, fingerprints: Iterable[int]
) -> None:
    shared = {"revision_id": revision.id, "outcome": outcome}
    db.execute(precedents.insert(), [{"fingerprint": f, **shared} for f in fingerprints])


def find(db: sa.Connection, fingerprints: Collection[int]) -> dict[int, Decided]:
    """For each fingerprint that is known, the post with it that was decided last."""
    rows = db.execute(_FIND, {"wanted": fingerprints})
    return {fingerprint: Decided(*decided) for fingerprint, *decided in rows}


def picture_hashes(db: sa.Connection, fingerprint: int, since: datetime) -> set[bytes]:
    """Of the pictures of the posts that have this fingerprint."""
    return set(filter(None, db.scalars(_pictures(db, pictures.c.hash, fingerprint, since))))


def picture_texts(
    db: sa.Connection, fingerprint: int, since: datetime, hashes: Collection[bytes]
) -> set[str]:
    """What was read in those of them that have these hashes."""
    query = _pictures(db, pictures.c.reading["text"].as_string(), fingerprint, since)
    return set(db.scalars(query.where(pictures.c.hash.in_(hashes))))


def _pictures(
    db: sa.Connection, wanted: sa.ColumnElement[Any], fingerprint: int, since: datetime
) -> sa.Select[Any]:
    decided = precedents.join(revisions).join(decisions, IN_FORCE)
    query = sa.select(wanted).select_from(decided.join(pictures, is_named_by(revisions, db)))
    return query.where(precedents.c.fingerprint == fingerprint, decisions.c.decided_at > since)
