"""How moderation has been going."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from itertools import pairwise
from typing import NamedTuple

from moderation.domain.callers import Communities
from moderation.domain.review.cases import Outcome
from moderation.domain.verdicts import Action
from moderation.store.database import Database
from moderation.store.reports import stats

AGE_HOURS = (0, 1, 4, 24, 72)  # where each band of the queue's ages starts


class Ratio(NamedTuple):
    some: int
    of: int


@dataclass(frozen=True, kw_only=True)
class Dashboard:
    by_day: dict[date, list[int]]  # posts by Action
    evasions: dict[date, list[int]]  # one count a day
    by_category: dict[str, int]  # flagged posts
    queue_ages: dict[int, int]  # open cases by AGE_HOURS
    overdue: int
    overturned: Ratio  # of the blocks and allows that a moderator decided on
    approved: Ratio  # of the posts sent to review
    missed: Ratio  # of the allowed posts that were sampled


def dashboard(database: Database, communities: Communities, days: int) -> Dashboard:
    now = datetime.now(UTC)
    dates = [now.date() - timedelta(days=back) for back in reversed(range(days))]
    with database.reading() as db:
        volumes = stats.volumes(db, communities, dates[0])
        moments = [now - timedelta(hours=hours) for hours in AGE_HOURS]
        older, overdue = stats.queue_ages(db, communities, moments, now)
        outcomes = stats.outcomes(db, communities, datetime.combine(dates[0], time(), UTC))

    by_day: defaultdict[date, Counter[str]] = defaultdict(Counter)
    evasions: Counter[date] = Counter()
    by_category: Counter[str] = Counter()
    for day, action, category, evasive, posts in volumes:
        by_day[day][action] += posts
        evasions[day] += posts * evasive
        by_category[category] += posts

    def share(action: Action | None, outcome: Outcome) -> Ratio:
        """With no action, of the samples, whatever an edit has made of them since."""
        rows = [(o, n) for a, sampled, o, n in outcomes if (a == action if action else sampled)]
        return Ratio(
            sum(count for o, count in rows if o == outcome), sum(count for _, count in rows)
        )

    blocks, allows = share(Action.BLOCK, Outcome.APPROVE), share(Action.ALLOW, Outcome.REMOVE)
    return Dashboard(
        by_day={day: [by_day[day][action] for action in Action] for day in dates},
        evasions={day: [evasions[day]] for day in dates},
        by_category={name: posts for name, posts in by_category.most_common() if name and posts},
        queue_ages={
            hours: count - beyond
            for hours, (count, beyond) in zip(AGE_HOURS, pairwise([*older, 0]), strict=True)
        },
        overdue=overdue,
        overturned=Ratio(blocks.some + allows.some, blocks.of + allows.of),
        approved=share(Action.REVIEW, Outcome.APPROVE),
        missed=share(None, Outcome.REMOVE),
    )
