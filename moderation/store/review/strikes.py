"""The posts that count against their authors."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import datetime
from functools import partial

import sqlalchemy as sa

from moderation.domain.policy import Strikes
from moderation.domain.posts import Standing, StoredRevision, earns_strike
from moderation.domain.review.cases import CaseKind, DecisionStatus, Outcome
from moderation.domain.review.strikes import Ruling
from moderation.domain.verdicts import Action
from moderation.store.bulk import among
from moderation.store.clauses import lock_by_name
from moderation.store.judge.verdict_rows import from_row
from moderation.store.review.cases import IS_CRY
from moderation.store.review.history import REVISION_COLUMNS, WITH_DECISIONS, to_revision
from moderation.store.schema import IS_WAITING, decisions, grounds, revisions, strikes, verdicts

Author = tuple[str, str]  # a community, and a name in it

_answer, _between, _its = decisions.alias("answer"), revisions.alias("since"), verdicts.alias("its")
_FLAGGED_SINCE = (
    sa.exists()
    .where(_between.c.post_id == revisions.c.post_id, _its.c.revision_id == _between.c.id)
    .where(_between.c.id > _answer.c.revision_id, _between.c.id < revisions.c.id)
    .where(_its.c.action != Action.ALLOW, ~_its.c.needs_help)
    .correlate_except(_between, _its)
)
# A later decision, as on an appeal, is about the same cry unless something else came between.
_CRIES_ANSWERED = (
    sa.select(sa.func.count())
    .join_from(grounds, _answer, _answer.c.id == grounds.c.decision_id)
    .where(grounds.c.case_id == decisions.c.case_id, _answer.c.id <= decisions.c.id, IS_CRY)
    .where(
        (_answer.c.revision_id == revisions.c.id)
        | ((_answer.c.outcome == Outcome.REMOVE) & ~_FLAGGED_SINCE)
    )
)
_IS_ALLOWED = sa.func.coalesce(verdicts.c.action, Action.ALLOW) == Action.ALLOW
# The same for a cry that only a moderator saw, until one files the post under something else.
_FILED_AS_CRY = (
    sa.select(
        (_answer.c.outcome == Outcome.REMOVE)
        & ~_answer.c.strikes
        & ((_answer.c.revision_id == revisions.c.id) | (_IS_ALLOWED & ~_FLAGGED_SINCE))
    )
    .where(_answer.c.case_id == decisions.c.case_id, _answer.c.id <= decisions.c.id)
    .where(_answer.c.status != DecisionStatus.UNDONE, _answer.c.category.is_not(None))
    .order_by(_answer.c.id.desc())
    .limit(1)
)
_ACCUSED = (
    sa.select(sa.func.max(grounds.c.revision_id))
    .where(grounds.c.case_id == decisions.c.case_id, grounds.c.decision_id <= decisions.c.id)
    .where(grounds.c.kind.in_([CaseKind.REPORT, CaseKind.REVIEW]))
)
_RULED = (
    sa.select(*REVISION_COLUMNS, verdicts, *decisions.c["outcome", "strikes", "decided_at"])
    .add_columns(_CRIES_ANSWERED.scalar_subquery().label("cries_answered"))
    .add_columns(_FILED_AS_CRY.scalar_subquery().label("filed_as_cry"))
    .add_columns(_ACCUSED.scalar_subquery().label("accused"))
    .select_from(WITH_DECISIONS)
    .where((verdicts.c.action == Action.BLOCK) | decisions.c.id.is_not(None))
    .where(among(revisions.c.post_id, "posts"))
    .order_by(decisions.c.id)
)
_STANDINGS = (
    sa.select(*strikes.c["community", "author"])
    .add_columns(sa.func.count().label("strikes"), sa.func.max(strikes.c.at).label("latest"))
    .where(among(strikes.c.author, "authors"), strikes.c.at > sa.bindparam("since"))
    .group_by(*strikes.c["author", "community"])
)


def rulings_on(db: sa.Connection, post_ids: Collection[str]) -> dict[str, list[Ruling]]:
    found: defaultdict[str, list[Ruling]] = defaultdict(list)
    for row in db.execute(_RULED, {"posts": post_ids}):
        post, verdict = to_revision(row), from_row(row._mapping)
        is_flagged = verdict is not None and verdict.flagged
        rule = partial(Ruling, revision=post, accused=post.id if is_flagged else row.accused or 0)
        if row.action == Action.BLOCK:
            counts = earns_strike(None, verdict, None)
            found[post.post_id].append(rule(at=row.judged_at, outcome=None, strikes=counts))
        if outcome := row.outcome and Outcome(row.outcome):
            was_for_a_cry = row.filed_as_cry or (row.cries_answered and not is_flagged)
            # The verdict may have come after the decision.
            counts = row.strikes and earns_strike(outcome, verdict, None) and not was_for_a_cry
            found[post.post_id].append(rule(at=row.decided_at, outcome=outcome, strikes=counts))
    return dict(found)


def set_strikes(db: sa.Connection, by_post: Mapping[str, Ruling | None]) -> set[str]:
    """Returns the posts whose strike is new, or counts from a later time."""
    if not by_post:
        return set()
    gone = strikes.delete().where(strikes.c.post_id.in_(by_post))
    before = {row.post_id: row.at for row in db.execute(gone.returning(strikes))}
    rows = {
        post_id: {
            "post_id": post_id,
            "community": post.community,
            "author": post.author,
            "at": r.at,
        }
        for post_id, r in by_post.items()
        if r and (post := r.revision).author
    }
    if rows:
        db.execute(strikes.insert(), list(rows.values()))
    return {each for each, row in rows.items() if each not in before or row["at"] > before[each]}


def standings(
    db: sa.Connection, authors: Collection[Author], settings: Strikes, now: datetime
) -> dict[Author, Standing]:
    """A mute is worked out and not stored, so that lifting a strike lifts the mute with it."""
    asked = {"authors": {name for _, name in authors}, "since": settings.counted_since(now)}
    rows = db.execute(_STANDINGS, asked).all() if authors else ()
    struck = {
        (row.community, row.author): Standing(
            strikes=row.strikes, muted_until=settings.muted_until(row.strikes, row.latest, now)
        )
        for row in rows
    }
    clean = Standing(strikes=0, muted_until=None)
    return {author: struck.get(author, clean) for author in authors}


def is_strike(db: sa.Connection, revision: StoredRevision) -> bool:
    """Whether its post counts against the author, for this text or another."""
    return bool(db.scalar(sa.select(sa.exists().where(strikes.c.post_id == revision.post_id))))


def lock_authors(db: sa.Connection, authors: Collection[Author]) -> None:
    """Or two workers could each add a strike, and neither see the mute that the two bring."""
    lock_by_name(db, [repr(author) for author in authors])


def mute_awaits_review(db: sa.Connection, community: str, author: str) -> bool:
    query = sa.select(grounds.c.id).join_from(grounds, revisions)
    query = query.where(grounds.c.kind == CaseKind.MUTE, IS_WAITING)
    theirs = query.where(revisions.c.author == author, revisions.c.community == community)
    return db.scalar(theirs.limit(1)) is not None
