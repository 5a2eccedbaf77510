"""What a candidate policy would have done to the stored posts.

Thresholds are held against the stored scores. Only a post that holds a phrase on which the two
policies differ is read by the detector again.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from moderation.detect.bundle.manifest import HEADS
from moderation.detect.decide import ACTIONS, ThresholdTable
from moderation.detect.moderator import Moderator
from moderation.domain.callers import Communities
from moderation.domain.policy import Place, Policy
from moderation.domain.review.cases import Outcome
from moderation.domain.verdicts import Action, Precedent
from moderation.service.policy.suggest import Goal, Outlook, Suggestion, suggest
from moderation.store.database import Database
from moderation.store.reports import stats

MOST_REREAD = 3_000
_ALLOW, _REVIEW, _BLOCK = range(len(ACTIONS))
_Columns = Mapping[str, Sequence[Any]]


@dataclass(frozen=True, kw_only=True)
class Effect:
    actions: dict[Action, int]
    reviews_a_day: float
    removed_caught: int  # of the posts that moderators removed, those reviewed or blocked
    approved_flagged: int  # of those that they approved, the same
    approved_blocked: int


@dataclass(frozen=True, kw_only=True)
class Backtest:
    policy_version: str
    posts: int
    days: float
    removed: int
    approved: int
    stored: Effect
    candidate: Effect
    changes: dict[str, int]  # as "allow to review"
    reread: int
    not_reread: int  # posts with a changed phrase beyond MOST_REREAD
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
    now = datetime.now(UTC)
    since = now - timedelta(days=days)
    trial = _Trial(current, candidate)
    with database.reading() as db:
        first = stats.first_received(db, communities, since) or now
        for columns in stats.judged(db, communities, since):
            trial.add(columns)
    span = max(1.0, (now - first) / timedelta(days=1))
    counts = trial.counts
    by_outcome = Counter[str | None]()
    changes = Counter[str]()
    for (stored, tried, outcome), count in sorted(counts.items(), key=str):
        by_outcome[outcome] += count
        if stored != tried:
            changes[f"{stored} to {tried}"] += count
    return Backtest(
        policy_version=candidate.version,
        posts=counts.total(),
        days=round(span, 1),
        removed=by_outcome[Outcome.REMOVE],
        approved=by_outcome[Outcome.APPROVE],
        stored=_effect([(a, outcome, n) for (a, _, outcome), n in counts.items()], span),
        candidate=_effect([(a, outcome, n) for (_, a, outcome), n in counts.items()], span),
        changes=dict(changes),
        reread=min(trial.with_phrase, MOST_REREAD),
        not_reread=max(0, trial.with_phrase - MOST_REREAD),
        suggestion=suggest(trial.outlooks, candidate, goal, span),
    )


def _effect(counts: Sequence[tuple[str, str | None, int]], days: float) -> Effect:
    def total(actions: Sequence[Action], outcome: Outcome | None = None) -> int:
        return sum(n for action, o, n in counts if action in actions and outcome in (None, o))

    return Effect(
        actions={action: total([action]) for action in Action},
        reviews_a_day=round(total([Action.REVIEW]) / days, 1),
        removed_caught=total(ACTIONS[_REVIEW:], Outcome.REMOVE),
        approved_flagged=total(ACTIONS[_REVIEW:], Outcome.APPROVE),
        approved_blocked=total([Action.BLOCK], Outcome.APPROVE),
    )


class _Trial:
    def __init__(self, current: Moderator, candidate: Policy) -> None:
        self.counts = Counter[tuple[str, str, str | None]]()  # by stored, tried and outcome
        self.outlooks: list[Outlook] = []
        self.with_phrase = 0
        self._current = current.policy
        self._moderator = current.under(candidate)
        self._policy = candidate

    def add(self, columns: _Columns) -> None:
        scores = np.array([columns[name] for name in ("score", *HEADS[1:])]).T
        adversarial = np.array(columns["adversarial"], bool) & self._policy.vote.enabled
        denied = {
            at: set(json.loads(f)) for at, f in enumerate(columns["denied_phrases"]) if f != "[]"
        }
        outcomes = np.array(columns["outcome"], object)
        # No policy changes what the moderators had decided before.
        precedents = np.array(columns["precedent"], object)
        held = (precedents == Precedent.REMOVED) * _REVIEW
        let_through = (precedents == Precedent.APPROVED) & np.equal(columns["action"], Action.ALLOW)
        by_places: defaultdict[tuple[Place, Place], list[int]] = defaultdict(list)
        for at, where in enumerate(zip(columns["community"], columns["channel"], strict=True)):
            by_places[self._policy.place(*where), self._current.place(*where)].append(at)

        tried = np.zeros(len(scores), np.intp)
        for (place, before), all_rows in by_places.items():
            rules = self._policy.rules[place]
            authors = columns["author"]
            rows = [at for at in all_rows if not (authors[at] in rules.exempt or let_through[at])]
            floors = adversarial * _REVIEW
            floors[
                [
                    at
                    for at in rows
                    if at in denied and not denied[at].isdisjoint(rules.denied_phrases)
                ]
            ] = _BLOCK
            self._reread(columns, self._holding(columns, rows, place, before), scores, floors)
            floors = np.maximum(floors, held)
            tried[rows] = np.maximum(ThresholdTable(rules).severity(scores[rows]), floors[rows])
            self.outlooks.append(
                Outlook(
                    place, scores[rows], floors[rows], outcomes[rows], len(all_rows) - len(rows)
                )
            )
        actions = map(ACTIONS.__getitem__, tried.tolist())
        self.counts.update(zip(columns["action"], actions, columns["outcome"], strict=True))

    def _holding(
        self, columns: _Columns, rows: list[int], place: Place, before: Place
    ) -> list[int]:
        """Those of `rows` with a phrase that only one of the two policies lists there."""
        new, old = self._policy.rules[place], self._current.rules[before]
        changed = {*new.allowed_phrases} ^ {*old.allowed_phrases}
        changed |= {*new.denied_phrases} - {*old.denied_phrases}
        if not changed:
            return []
        search = re.compile("|".join(re.escape(phrase.lower()) for phrase in changed)).search
        texts, restored = columns["text"], columns["restored"]
        found = [at for at in rows if search(f"{texts[at]}\n{restored[at]}".lower())]
        room = max(0, MOST_REREAD - self.with_phrase)
        self.with_phrase += len(found)
        return found[:room]

    def _reread(
        self,
        columns: _Columns,
        rows: list[int],
        scores: NDArray[np.float64],
        floors: NDArray[np.intp],
    ) -> None:
        if not rows:
            return
        where = {name: columns[name][rows[0]] for name in Place._fields}
        verdicts = self._moderator.check((columns["text"][at] for at in rows), **where)
        for at, verdict in zip(rows, verdicts, strict=True):
            scores[at] = [verdict.score, *verdict.scores.values()]
            floors[at] = _BLOCK if verdict.denied_phrases else verdict.adversarial * _REVIEW
