"""A policy as it holds in one place, for one bundle's categories."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from moderation.domain.categories import Categories, Threshold, Traits
from moderation.domain.conduct import Glimpse
from moderation.domain.errors import ConfigError
from moderation.domain.findings import Findings
from moderation.domain.messages import Message, about
from moderation.domain.policy import Place, Policy, Thresholds, VoteSettings
from moderation.domain.verdicts import Action, Language

NEVER = math.inf
_WITH_CHINESE = (Language.CHINESE, Language.MIXED)


class Levels(NamedTuple):
    """One category's thresholds as numbers."""

    review: float
    block: float

    def action(self, score: float) -> Action:
        if score >= self.block:
            return Action.BLOCK
        return Action.REVIEW if score >= self.review else Action.ALLOW

    def start_of(self, action: Action) -> float:
        return self.block if action is Action.BLOCK else self.review


class ResolvedPolicy:
    def __init__(self, policy: Policy, place: Place, categories: Categories) -> None:
        self.version = policy.version
        self.vote = policy.vote
        self.local = policy.local[place]
        self.gravity = {name: traits.gravity for name, traits in categories.items()}
        self.levels = {
            name: _levels(self.local.thresholds.get(name, Thresholds()), traits)
            for name, traits in categories.items()
        }
        # A policy can keep such posts out of the queue, but cannot have their authors punished.
        self._help_from = {
            name: min(self.levels[name].review, _number(traits.review))
            for name, traits in categories.items()
            if traits.needs_help
        }
        unlisted = [rule for rule in self.local.own.values() if not rule.has_lists]
        self.calm_below = min(
            *(min(levels) for levels in self.levels.values()),
            *self._help_from.values(),
            policy.vote.doubt if policy.vote.enabled else NEVER,
            *(max(rule.scores.values()) for rule in unlisted if rule.scores),
        )
        # Such a rule can apply to a post in which nothing at all was found.
        self.has_blind_rules = any(not rule.scores for rule in unlisted)

    def is_calm(self, findings: Findings) -> bool:
        """Whether nothing in the text can flag it or call for a vote, as is so for most posts."""
        is_listed = findings.denied_phrases or findings.signs.matches
        return not is_listed and self.raised(findings) < self.calm_below

    def raised(self, findings: Findings | Glimpse) -> float:
        return raised_score(findings.score, findings.oddness, findings.language, self.vote)

    def reached(self, scores: Mapping[str, float]) -> dict[str, Action]:
        """The categories that reach a threshold: those that block first, and then by score."""
        found = [
            (name, action)
            for name, levels in self.levels.items()
            if name in scores and (action := levels.action(scores[name])) is not Action.ALLOW
        ]
        return dict(sorted(found, key=lambda each: (each[1] is Action.REVIEW, -scores[each[0]])))

    def help_needed(self, scores: Mapping[str, float]) -> str | None:
        """The category by which the author may be at risk."""
        return next((n for n, level in self._help_from.items() if scores.get(n, -1) >= level), None)

    def evaded(self, category: str) -> float:
        """The threshold that a post of this kind may have been crafted to stay under."""
        evadable = category in self.levels and category not in self._help_from
        return self.levels[category].review if evadable else NEVER


def raised_score(score: float, oddness: float, language: str, vote: VoteSettings) -> float:
    """An attacker respells until the score is low enough, so a disguise counts as evidence."""
    if not (oddness and vote.enabled):
        return score
    odds = vote.disguise_odds.zh if language in _WITH_CHINESE else vote.disguise_odds.en
    gain = (odds - 1) * oddness * score
    return (score + gain) / (1 + gain)


def unassessed(policy: Policy, categories: Categories) -> list[str]:
    """The categories that the policy gives thresholds for, and the bundle does not have."""
    named = {name for local in policy.local.values() for name in local.thresholds}
    return sorted(named - categories.keys())


def require_known(policy: Policy, known: Categories) -> None:
    """A misspelt category would otherwise leave the real one at its defaults, without a word."""
    for name in unassessed(policy, known):
        given = (local.thresholds.get(name) for local in policy.local.values())
        if not any(each and each.optional for each in given):
            unknown = Message(
                "no such category; the model has %(known)s. "
                "If another model of yours has it, give it `optional = true`",
                known=", ".join(known),
            )
            raise ConfigError(about(f"policy: thresholds.{name}", unknown))
    for local in policy.local.values():
        for name, rule in local.own.items():
            if strange := sorted(rule.scores.keys() - known.keys() - local.thresholds.keys()):
                said = Message("no such category; the model has %(known)s", known=", ".join(known))
                raise ConfigError(about(f"policy: rules.{name}.scores.{strange[0]}", said))


def _levels(given: Thresholds, traits: Traits) -> Levels:
    review = _number(traits.review if given.review is None else given.review)
    block = _number(traits.block if given.block is None else given.block)
    if traits.needs_help:
        return Levels(min(review, block), NEVER)
    if block < review < NEVER:
        # One of the two is the bundle's default, and it gives way to the operator's.
        review = block = review if given.block is None else block
    return Levels(review, block)


def _number(threshold: Threshold) -> float:
    return NEVER if threshold == "never" else threshold
