"""What the policy would have done to a chat's history."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

from moderation.domain.verdicts import Action, Verdict

_SUREST = 2  # examples of each category, beside the least sure one


class Example(NamedTuple):
    message: Mapping[str, Any]
    verdict: Verdict


class Summary:
    def __init__(self) -> None:
        self.unread = 0  # messages with no text
        self.actions: Counter[Action] = Counter()
        self.flagged: defaultdict[str, Counter[Action]] = defaultdict(Counter)  # by category
        self.examples: defaultdict[str, list[Example]] = defaultdict(list)

    def add(self, message: Mapping[str, Any], verdict: Verdict) -> None:
        self.actions[verdict.action] += 1
        if not verdict.flagged:
            return
        category = verdict.category or "other"
        self.flagged[category][verdict.action] += 1
        kept = self.examples[category]
        if all(each.message["text"] != message["text"] for each in kept):
            kept.append(Example(message, verdict))
            kept.sort(key=lambda each: -each.verdict.score)
            del kept[_SUREST:-1]
