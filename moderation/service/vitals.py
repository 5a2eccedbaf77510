"""How the whole service is doing, in the communities that a caller may see."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np

from moderation.domain.callers import Grant
from moderation.domain.verdicts import Action
from moderation.store import figures, gauges
from moderation.store.database import Database

RECENT = timedelta(minutes=5)
_QUANTILES = (0.5, 0.9, 0.99)


@dataclass(frozen=True, kw_only=True)
class Vitals:
    waiting: int
    oldest_seconds: float
    open_cases: int
    overdue_cases: int
    failed_deliveries: int
    actions: dict[Action, int]
    seconds_to_verdict: dict[float, float]  # by quantile; empty with no recent verdict


def check_database(database: Database) -> None:
    with database.reading() as connection:
        gauges.probe(connection)


def vitals(database: Database, caller: Grant) -> Vitals:
    communities = caller.communities
    with database.reading() as connection:
        waiting, oldest = gauges.waiting(connection, communities)
        now = datetime.now(UTC)
        [open_cases], overdue = figures.queue_ages(connection, communities, [now], now)
        actions = gauges.actions(connection, communities)
        waits = gauges.latest_waits(connection, communities, now - RECENT)
        return Vitals(
            waiting=waiting,
            oldest_seconds=(now - (oldest or now)).total_seconds(),
            open_cases=open_cases,
            overdue_cases=overdue,
            failed_deliveries=gauges.failed_deliveries(connection, communities),
            actions={action: actions.get(action, 0) for action in Action},
            seconds_to_verdict={q: float(np.quantile(waits, q)) for q in _QUANTILES if waits},
        )
