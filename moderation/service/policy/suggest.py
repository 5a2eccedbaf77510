"""Find the lowest review threshold that keeps to a false-flag rate or a review budget."""

import json
from bisect import bisect_left
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from moderation.detect.resolved import NEVER, ResolvedPolicy
from moderation.domain.categories import Categories
from moderation.domain.policy import Place, Policy, Thresholds
from moderation.service.policy.replay import Replay
from moderation.service.policy.sampling import margin

_LEVELS = [hundredths / 100 for hundredths in range(5, 101)]
# The search tries seven levels, and together they should take no longer than one backtest.
_EFFORT, _FULL_EFFORT_POSTS = 1 / 7, 5_000


class Goal(NamedTuple):
    false_flags: float | None = None  # the share of harmless posts
    reviews_a_day: float | None = None


@dataclass(frozen=True, kw_only=True)
class Suggestion:
    thresholds: dict[str, Thresholds]  # all of `[policy.thresholds]`, with what is not changed
    false_flags: float
    reviews_a_day: float
    margin: float  # of the reviews a day; 0 where the count is exact
    reached: bool  # False if blocks, phrases, samples, the vote or overrides go past the goal

    def values(self) -> dict[str, Any]:
        """To put in the place of a policy's own."""
        given = {name: each.model_dump(exclude_none=True) for name, each in self.thresholds.items()}
        return {"thresholds": given}

    def as_toml(self) -> str:
        lines = ["[policy.thresholds]"]
        for name, each in self.thresholds.items():
            values = (f"{key} = {json.dumps(value)}" for key, value in each if value is not None)
            lines.append(f"{name} = {{ {', '.join(values)} }}")
        return "\n".join(lines)


def suggest(
    replay: Replay, policy: Policy, categories: Categories, goal: Goal, days: float
) -> Suggestion | None:
    """One level for every category, since their scores are on one scale. Overrides stay."""
    if goal == Goal() or not replay.sizes:
        return None
    effort = 1 if replay.sizes.total() <= _FULL_EFFORT_POSTS else _EFFORT

    @cache
    def at(level: float) -> Suggestion:
        thresholds = _moved(policy, categories, level)
        values = policy.model_dump(exclude={"thresholds"}, exclude_none=True)
        moved = Policy(**values, thresholds=thresholds)
        estimate = replay.under(moved, effort)
        cases = sum(posts for result, posts in estimate.posts.items() if result.opens_case)
        found = (estimate.harmless_flagged / max(replay.harmless, 1), round(cases) / days)
        return Suggestion(
            thresholds=thresholds,
            false_flags=round(found[0], 4),
            reviews_a_day=round(found[1], 1),
            margin=round(margin(estimate.variance) / days, 1),
            reached=all(most is None or got <= most for got, most in zip(found, goal, strict=True)),
        )

    place = bisect_left(_LEVELS, True, key=lambda level: at(level).reached)
    return at(_LEVELS[min(place, len(_LEVELS) - 1)])


def _moved(policy: Policy, categories: Categories, level: float) -> dict[str, Thresholds]:
    """No budget is met by passing over someone who needs help."""
    moved = dict(policy.thresholds)
    for name, levels in ResolvedPolicy(policy, Place(), categories).levels.items():
        review = min(level, levels.block, *_blocks_below(policy, name))
        # One strict channel must not lower the threshold of all the others.
        is_dragged = review < min(level, levels.review)
        if not (is_dragged or levels.review == NEVER or categories[name].needs_help):
            moved[name] = moved.get(name, Thresholds()).model_copy(update={"review": review})
    return moved


def _blocks_below(policy: Policy, category: str) -> list[float]:
    """Those of the overrides that inherit their review threshold, which may not lie above them."""
    places = (each for own in policy.communities.values() for each in (own, *own.channels.values()))
    given = (each.thresholds.get(category, Thresholds()) for each in places)
    return [each.block for each in given if each.review is None and isinstance(each.block, float)]
