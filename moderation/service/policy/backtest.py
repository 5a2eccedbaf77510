"""What a candidate policy would have done to the stored posts, beside what was done."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from moderation.detect.moderator import Moderator
from moderation.domain.callers import Communities
from moderation.domain.policy import Policy
from moderation.domain.review.cases import Outcome
from moderation.domain.verdicts import Action
from moderation.service.policy.replay import Replay, Result
from moderation.service.policy.sampling import margin
from moderation.service.policy.suggest import Goal, Suggestion, suggest
from moderation.store.database import Database
from moderation.store.policy import past

_SHORTEST_SPAN = timedelta(minutes=1)
_FLAGS = (Action.REVIEW, Action.BLOCK)


@dataclass(frozen=True, kw_only=True)
class Effect:
    actions: dict[Action, int]
    cases: int  # for reviews, for samples, and for blocked posts that look crafted
    reviews_a_day: float  # those cases
    removed_caught: int  # of the posts that moderators removed, those reviewed or blocked
    approved_flagged: int  # of those that they approved, the same
    approved_blocked: int


@dataclass(frozen=True, kw_only=True)
class Backtest:
    policy_version: str
    posts: int
    days: float  # from the first of them until now
    removed: int
    approved: int
    stored: Effect
    candidate: Effect
    changes: dict[str, int]  # as "allow to review"
    reread: int  # the posts that the detector read again
    margin: int  # how far off the candidate's counts may be, at 95%; 0 where they are exact
    suggestion: Suggestion | None


def backtest(
    database: Database,
    current: Moderator,
    candidate: Policy,
    *,
    communities: Communities,
    days: int,
    goal: Goal,
) -> Backtest:
    current.vet(candidate)
    now = datetime.now(UTC)
    since = now - timedelta(days=days)
    with database.reading() as db:
        first = past.first_received(db, communities, since) or since
    span = max(now - first, _SHORTEST_SPAN) / timedelta(days=1)
    replay = Replay(database, current, candidate, communities, since)
    estimate = replay.under(candidate)
    stored = {Result(g, Action(g.did), g.opened_case): posts for g, posts in replay.sizes.items()}
    changes: defaultdict[str, float] = defaultdict(float)
    for (group, action, _), posts in estimate.posts.items():
        if posts and action != group.did:
            changes[f"{group.did} to {action}"] += posts
    return Backtest(
        policy_version=candidate.version,
        posts=replay.sizes.total(),
        days=float(f"{span:.3g}"),
        removed=sum(n for group, n in replay.sizes.items() if group.outcome == Outcome.REMOVE),
        approved=sum(n for group, n in replay.sizes.items() if group.outcome == Outcome.APPROVE),
        stored=_effect(stored, span),
        candidate=_effect(estimate.posts, span),
        changes={change: round(changes[change]) for change in sorted(changes)},
        reread=estimate.measured,
        margin=margin(estimate.variance),
        suggestion=suggest(replay, candidate, current.categories, goal, span),
    )


def _effect(posts: Mapping[Result, float], days: float) -> Effect:
    def total(*actions: Action, outcome: Outcome | None = None) -> int:
        counted = (r for r in posts if r.action in actions and outcome in (None, r.group.outcome))
        return round(sum(posts[result] for result in counted))

    cases = round(sum(count for result, count in posts.items() if result.opens_case))
    return Effect(
        actions={action: total(action) for action in Action},
        cases=cases,
        reviews_a_day=round(cases / days, 1),
        removed_caught=total(*_FLAGS, outcome=Outcome.REMOVE),
        approved_flagged=total(*_FLAGS, outcome=Outcome.APPROVE),
        approved_blocked=total(Action.BLOCK, outcome=Outcome.APPROVE),
    )
