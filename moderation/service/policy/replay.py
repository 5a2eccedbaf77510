"""Decide the stored posts again under other policies, doing no more work than it must.

Most posts are calm, and are only counted. The others go through `decide` with their stored
findings. The detector reads a post again only if those do not hold under the policy: it has other
lists, the model has changed, or the vote asks what it did not ask then. Where a step has too many
posts it takes a stratified sample.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, auto
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from moderation.detect.decide import decide
from moderation.detect.moderator import Moderator
from moderation.detect.resolved import ResolvedPolicy, raised_score
from moderation.detect.vote.question import lacks_poll
from moderation.domain.callers import Communities
from moderation.domain.findings import Findings
from moderation.domain.policy import LocalPolicy, Policy
from moderation.domain.posts import case_for
from moderation.domain.review.cases import Outcome
from moderation.domain.verdicts import Action
from moderation.service.judge.conduct import Recollection
from moderation.service.judge.measure import RecentFindings
from moderation.service.policy.sampling import Stratum, sample_sizes, variance
from moderation.store.database import Database
from moderation.store.pictures.files import readings_of
from moderation.store.policy import past
from moderation.store.policy.past import PastPost

MOST_DECIDED = 35_000
MOST_MEASURED = 250_000  # characters of calm posts
_CHARACTERS_A_POST = 30  # what a post costs beside its text
_DOUBTFUL_COST = 5  # a second opinion and a vote, against a calm post's one pass
_MOST_PHRASES_SOUGHT = 200
_READ_AT_ONCE = 500


class Staleness(Enum):
    FRESH = auto()
    STALE = auto()  # measuring again may give other findings
    SUSPECT = auto()  # it probably will


class Group(NamedTuple):
    """Posts that are alike in all that has happened to them."""

    did: str
    opened_case: bool
    outcome: str | None
    sampled: bool  # under the candidate
    staleness: Staleness


class Result(NamedTuple):
    group: Group
    action: Action
    opens_case: bool


@dataclass
class Estimate:
    posts: defaultdict[Result, float] = field(default_factory=lambda: defaultdict(float))
    harmless_flagged: float = 0
    variance: float = 0  # 0 where no step had to sample
    measured: int = 0


class _Members(NamedTuple):
    """In a random order, so that the first ones are a sample."""

    ids: NDArray[np.int64]
    raised: NDArray[np.float64]  # see `ResolvedPolicy.is_calm`
    characters: float  # on average


class _Part(NamedTuple):
    ids: Sequence[int]
    weight: float  # how many posts each stands for


class Replay:
    """Its policies may differ from the candidate only in their thresholds."""

    def __init__(
        self,
        database: Database,
        current: Moderator,
        candidate: Policy,
        communities: Communities,
        since: datetime,
    ) -> None:
        self.harmless = 0.0  # how many of the posts are, as far as can be told
        self._database = database
        self._moderator = current.under(candidate)
        self._posts: dict[int, PastPost] = {}
        self._groups = self._glance(current.policy, communities, since)
        self.sizes = Counter({group: len(each.ids) for group, each in self._groups.items()})
        self._measured: defaultdict[int, list[PastPost]] = defaultdict(list)

    def under(self, policy: Policy, effort: float = 1) -> Estimate:
        moderator, estimate = self._moderator.under(policy), Estimate()
        resolved = (ResolvedPolicy(policy, place, moderator.categories) for place in policy.local)
        calm_below = min(0 if each.has_blind_rules else each.calm_below for each in resolved)
        unsure: dict[tuple[Result, bool], _Part] = {}  # with whether they are calm
        others = {}
        for group, (ids, raised, _) in self._groups.items():
            others[group], calm = ids[raised >= calm_below], ids[raised < calm_below]
            result = Result(group, Action.ALLOW, group.sampled)
            if group.staleness is Staleness.FRESH:
                estimate.posts[result] += len(calm)
            elif len(calm):
                unsure[result, True] = _Part(calm.tolist(), 1)

        strata = {group: Stratum(len(ids)) for group, ids in others.items() if len(ids)}
        for group, size in sample_sizes(strata, effort * MOST_DECIDED).items():
            unsure |= self._decide(moderator, group, others[group], size, estimate)

        costs = {key: self._stratum(*key, len(part.ids)) for key, part in unsure.items()}
        for key, size in sample_sizes(costs, effort * MOST_MEASURED).items():
            self._measure(moderator, key[0].group, unsure[key], size, estimate)
        return estimate

    def _glance(
        self, current: Policy, communities: Communities, since: datetime
    ) -> dict[Group, _Members]:
        candidate = self._moderator.policy
        basis = cache(self._moderator.basis)
        seeker = cache(lambda new, old: _seeker(candidate.local[new], current.local[old]))

        @cache
        def at(*where: str) -> tuple[LocalPolicy, str, Callable[[str], object] | None]:
            place = candidate.place(*where)
            return candidate.local[place], basis(place), seeker(place, current.place(*where))

        found: defaultdict[tuple[object, ...], list[float]] = defaultdict(list)
        vote = candidate.vote
        with_texts = _phrases(candidate.local.values()) != _phrases(current.local.values())
        with self._database.snapshot() as db:
            for row in past.glance(db, communities, since, with_texts=with_texts):
                revision_id, post_id, community, channel, author, is_name, score, oddness = row[:8]
                language, own_basis, did, had_case, beyond_scores, outcome, length, text = row[8:]
                local, wanted, seek = at(community, channel)
                staleness = Staleness.FRESH
                if own_basis != wanted:
                    staleness = (
                        Staleness.SUSPECT if seek and seek(text.lower()) else Staleness.STALE
                    )
                sampled = bool(local.sample) and not is_name and local.samples(post_id, author)
                raised = math.inf if beyond_scores else raised_score(score, oddness, language, vote)
                found[did, had_case, outcome, sampled, staleness] += revision_id, raised, length
                self.harmless += _harmlessness(score, outcome)
        rng = np.random.default_rng(0)
        return {
            Group._make(key): _Members(ids.astype(np.int64), raised, lengths.mean())
            for key, values in found.items()
            for ids, raised, lengths in [rng.permutation(np.reshape(values, (-1, 3))).T]
        }

    def _decide(
        self, moderator: Moderator, group: Group, ids: NDArray[np.int64], size: int, into: Estimate
    ) -> dict[tuple[Result, bool], _Part]:
        """Count a sample by its stored findings, and return the posts that those do not settle."""
        drawn, weight = ids[:size].tolist(), len(ids) / size
        results, unsure = [], defaultdict(list)
        for revision_id, post in zip(drawn, self._load(drawn), strict=True):
            results.append(result := _result(moderator, group, post))
            # A vote can only add a case, so a post that has gone to review needs none.
            if group.staleness is not Staleness.FRESH or (
                result.action is not Action.REVIEW and _lacks_poll(moderator, post)
            ):
                unsure[result].append(revision_id)
            else:
                _count(into, result, post.findings, weight)
        into.variance += variance(results, len(ids))
        return {(result, False): _Part(some, weight) for result, some in unsure.items()}

    def _stratum(self, result: Result, calm: bool, size: int) -> Stratum:
        cost = _CHARACTERS_A_POST + self._groups[result.group].characters
        spread = 1 if result.group.staleness is Staleness.STALE else 10
        return Stratum(size, cost if calm else cost * _DOUBTFUL_COST, spread)

    def _measure(
        self, moderator: Moderator, group: Group, part: _Part, size: int, into: Estimate
    ) -> None:
        drawn, weight = part.ids[:size], part.weight * len(part.ids) / size
        found = {
            revision_id: post
            for revision_id in drawn
            for post in self._measured[revision_id]
            if not _lacks_poll(moderator, post)
        }
        missing = [each for each in drawn if each not in found]
        for revision_id, post in self._read_again(moderator, missing, group.staleness):
            found[revision_id] = post
            self._measured[revision_id].append(post)
        results = [_result(moderator, group, found[each]) for each in drawn]
        for each, result in zip(drawn, results, strict=True):
            _count(into, result, found[each].findings, weight)
        into.variance += part.weight**2 * variance(results, len(part.ids))
        into.measured += size

    def _read_again(
        self, moderator: Moderator, ids: Sequence[int], staleness: Staleness
    ) -> Iterator[tuple[int, PastPost]]:
        """Stale findings leave stale what was recalled of the author's other texts."""
        measurer, stored = RecentFindings(moderator), dict(zip(ids, self._load(ids), strict=True))
        ordered = sorted(ids)
        for start in range(0, len(ordered), _READ_AT_ONCE):
            with self._database.reading() as db:
                posts = past.whole(db, ordered[start : start + _READ_AT_ONCE])
                found = measurer.measure(posts, readings_of(db, posts))
                conduct = [stored[post.id].recalled.conduct for post in posts]
                if staleness is not Staleness.FRESH:
                    times = [stored[post.id].judged_at for post in posts]
                    conduct = Recollection(db, measurer, posts, found).measured_again(
                        conduct, times
                    )
            for post, findings, done in zip(posts, found, conduct, strict=True):
                recalled = stored[post.id].recalled._replace(conduct=done)
                yield post.id, stored[post.id]._replace(findings=findings, recalled=recalled)

    def _load(self, ids: Sequence[int]) -> list[PastPost]:
        with self._database.reading() as db:
            self._posts.update(
                past.past_posts(db, [each for each in ids if each not in self._posts])
            )
        return [self._posts[each] for each in ids]


def _result(moderator: Moderator, group: Group, post: PastPost) -> Result:
    verdict = decide(post.findings, post.recalled, moderator.resolved(post.community, post.channel))
    return Result(group, verdict.action, case_for(verdict, sampled=group.sampled) is not None)


def _lacks_poll(moderator: Moderator, post: PastPost) -> bool:
    return lacks_poll(post.findings, moderator.resolved(post.community, post.channel))


def _count(into: Estimate, result: Result, findings: Findings, weight: float) -> None:
    into.posts[result] += weight
    if result.action is not Action.ALLOW:
        into.harmless_flagged += weight * _harmlessness(findings.score, result.group.outcome)


def _harmlessness(score: float, outcome: str | None) -> float:
    """Where no moderator has decided, the score stands for the chance of harm."""
    return outcome == Outcome.APPROVE if outcome else 1 - score


def _phrases(policies: Iterable[LocalPolicy]) -> set[tuple[str, str]]:
    """Each after its rule. Domains count too."""
    rules = (each for local in policies for each in local.listed.items())
    return {(name, each) for name, rule in rules for each in rule.phrases + rule.domains}


def _seeker(new: LocalPolicy, old: LocalPolicy) -> Callable[[str], object] | None:
    """A quick search for the phrases that differ. It only steers a sample to where they are."""
    changed = {phrase.lower().strip("*") for _, phrase in _phrases([new]) ^ _phrases([old])}
    if not 0 < len(changed) <= _MOST_PHRASES_SOUGHT:
        return None
    return re.compile("|".join(map(re.escape, changed))).search
