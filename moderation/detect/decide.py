"""Hold scores against the policy's thresholds."""

from collections.abc import Iterable, Iterator

from moderation.domain.policy import Policy
from moderation.domain.verdicts import Action, Category

_SEVERITY = list(Action)


def breaches(scores: Iterable[float], policy: Policy) -> Iterator[tuple[Action, str]]:
    """Each threshold that the scores for HEADS reach: its action, and the reason in words."""
    _, *by_category = scores
    for category, score in zip(Category, by_category, strict=True):
        if reached := policy.thresholds[category].reached(score):
            action, threshold = reached
            yield action, f"{category} scores {score:.2f}; {action} starts at {threshold:g}"


def action_for(scores: Iterable[float], policy: Policy) -> Action:
    actions = (action for action, _ in breaches(scores, policy))
    return max(actions, key=_SEVERITY.index, default=Action.ALLOW)
