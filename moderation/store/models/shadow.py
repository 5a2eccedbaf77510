"""What a candidate would have done to live posts."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

import sqlalchemy as sa

from moderation.domain.callers import Communities
from moderation.domain.models import Disagreement, ShadowFigures
from moderation.domain.posts import StoredRevision
from moderation.domain.review.cases import Outcome
from moderation.domain.review.listings import ListedPost
from moderation.domain.verdicts import Action, Verdict
from moderation.store.clauses import add_counts, insert, within
from moderation.store.review.listings import LISTED, LISTED_FROM
from moderation.store.schema import decisions, disagreements, revisions, shadow_tallies

_WITH_POSTS = LISTED_FROM.join(disagreements, disagreements.c.revision_id == revisions.c.id)


def record(
    db: sa.Connection,
    candidate: str,
    did: Mapping[StoredRevision, Verdict],
    would: Mapping[StoredRevision, Verdict],
) -> None:
    rows = [
        {
            "candidate": candidate,
            "revision_id": post.id,
            "did": did[post].action,
            "would": tried.action,
            "score": tried.score,
        }
        for post, tried in would.items()
        if tried.action is not did[post].action
    ]
    if rows:
        db.execute(insert(db, disagreements).on_conflict_do_nothing(), rows)
    counts = Counter((candidate, p.community, did[p].action, would[p].action) for p in would)
    add_counts(db, shadow_tallies, posts=counts)


def clear(db: sa.Connection) -> None:
    for table in (disagreements, shadow_tallies):
        db.execute(table.delete())


def figures(db: sa.Connection, candidate: str, communities: Communities) -> ShadowFigures:
    counts = Counter[tuple[Action, Action]]()
    own = (shadow_tallies.c.candidate == candidate, within(shadow_tallies, communities))
    for row in db.execute(shadow_tallies.select().where(*own)):
        counts[Action(row.did), Action(row.would)] += row.posts
    keys = (*disagreements.c["did", "would"], decisions.c.outcome)
    decided: Sequence[Sequence[Any]] = db.execute(
        sa.select(*keys, sa.func.count())
        .select_from(_WITH_POSTS)
        .where(disagreements.c.candidate == candidate, within(revisions, communities))
        .where(decisions.c.outcome.is_not(None))
        .group_by(*keys)
    ).all()
    severity = list(Action).index
    return ShadowFigures(
        posts=counts.total(),
        changes={(did, would): n for (did, would), n in counts.most_common() if did != would},
        decided=sum(count for *_, count in decided),
        candidate_nearer=sum(
            count
            for did, would, outcome, count in decided
            if (severity(would) > severity(did)) == (outcome == Outcome.REMOVE)
        ),
    )


def newest(
    db: sa.Connection,
    candidate: str,
    communities: Communities,
    before: int | None,
    limit: int,
) -> list[Disagreement]:
    query = (
        LISTED.add_columns(*disagreements.c["did", "would"], disagreements.c.score.label("tried"))
        .select_from(_WITH_POSTS)
        .where(disagreements.c.candidate == candidate, within(revisions, communities))
    )
    if before is not None:
        query = query.where(disagreements.c.revision_id < before)
    rows = db.execute(query.order_by(disagreements.c.revision_id.desc()).limit(limit))
    return [
        Disagreement(
            line=ListedPost(**{field.name: row[field.name] for field in fields(ListedPost)}),
            did=Action(row["did"]),
            would=Action(row["would"]),
            score=row["tried"],
        )
        for row in rows.mappings()
    ]
