"""The decisions in force, with the texts that they were made on."""

from collections.abc import Iterator
from typing import NamedTuple

import sqlalchemy as sa

from moderation.domain.callers import Communities
from moderation.domain.posts import PostStatus, StoredRevision
from moderation.domain.review.cases import CaseKind, DecisionStatus, Outcome
from moderation.domain.review.listings import LISTED_CHARACTERS
from moderation.domain.verdicts import Action
from moderation.store.clauses import within
from moderation.store.review.history import IN_FORCE
from moderation.store.schema import decisions, grounds, revisions, verdicts

_ROWS_AT_ONCE = 1_000
_earlier, _approval = revisions.alias("earlier"), decisions.alias("approval")
_its_verdict = verdicts.alias("its_verdict")
_ITS_GROUND = (
    sa.exists()
    .where(grounds.c.revision_id == _earlier.c.id, grounds.c.kind != CaseKind.SAMPLE)
    .correlate_except(grounds)
)
_WAS_BLOCKED = sa.exists().where(
    _its_verdict.c.revision_id == _earlier.c.id, _its_verdict.c.action == Action.BLOCK
)
_WAS_CLEARED = (
    sa.exists()
    .where(_approval.c.case_id == decisions.c.case_id, _approval.c.revision_id >= _earlier.c.id)
    .where(_approval.c.outcome == Outcome.APPROVE, _approval.c.status == DecisionStatus.IN_FORCE)
    .where(
        _approval.c.id < decisions.c.id, ~_ITS_GROUND.where(grounds.c.decision_id > _approval.c.id)
    )
    .correlate_except(_approval)
)
_IS_ACCUSED = sa.exists().where(
    grounds.c.revision_id == revisions.c.id,
    grounds.c.kind.in_([CaseKind.REPORT, CaseKind.REVIEW]),
)
# An author may edit a post into something harmless, and be removed for it all the same.
_FOR_THE_EARLIER = sa.and_(
    decisions.c.outcome == Outcome.REMOVE,
    sa.func.coalesce(verdicts.c.action, Action.ALLOW) == Action.ALLOW,
    ~_IS_ACCUSED.correlate_except(grounds),
    _earlier.c.post_id == revisions.c.post_id,
    _earlier.c.number < revisions.c.number,
    _WAS_BLOCKED | _ITS_GROUND,
    ~_WAS_CLEARED,
)
_DECIDED = decisions.join(revisions, IN_FORCE).outerjoin(verdicts)
# Not as EXISTS, for which PostgreSQL would hash the whole table.
_BLAMED = sa.select(_earlier.c.id).where(_FOR_THE_EARLIER).limit(1).scalar_subquery()


class DecidedText(NamedTuple):
    text: str
    outcome: str
    corrected_to: str | None
    scores: dict[str, float] | None  # the verdict's, as are the next two
    needs_help: bool | None
    rules: list[str] | None


def blamed_instead(db: sa.Connection, text: StoredRevision) -> list[tuple[str, str]]:
    """What the post said before, if the removal in force on a text was made for that.

    Each is the start of a text, and its picture keys.
    """
    if text.number == 1:
        return []
    query = sa.select(
        sa.func.substr(_earlier.c.text, 1, LISTED_CHARACTERS), _earlier.c.picture_keys
    )
    query = query.select_from(_DECIDED.join(_earlier, _FOR_THE_EARLIER))
    return list(db.execute(query.where(revisions.c.id == text.id).distinct()))


def decided_texts(db: sa.Connection, communities: Communities) -> Iterator[DecidedText]:
    """Oldest first. A decision that was undone or replaced is not among them.

    Nor is one on a post with pictures, which may have been made for those and not for its text.
    Nor is a removal for an earlier text, however alike: the edit may have cut the one bad word.
    """
    query = (
        sa.select(revisions.c.text, *decisions.c["outcome", "category"])
        .add_columns(*verdicts.c["scores", "needs_help", "rules"])
        .select_from(_DECIDED)
        .where(within(decisions, communities), revisions.c.status != PostStatus.ERASED)
        .where((revisions.c.number == 1) | _BLAMED.is_(None), revisions.c.picture_keys == "")
        .order_by(decisions.c.id)
    )
    rows = db.execute(query, execution_options={"yield_per": _ROWS_AT_ONCE})
    return map(DecidedText._make, rows)
