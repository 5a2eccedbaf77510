"""Erase texts: one author's on request, or all that have outlived the retention period."""

import logging
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from moderation.domain.callers import Communities
from moderation.domain.review.audit import Entry, Event, Facts
from moderation.store import audit, erasure
from moderation.store.database import Database, Transaction
from moderation.store.scrub import delete_copies, is_lull, scrub

_AT_ONCE = 500  # a longer transaction would hold up SQLite's other writers

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Erased:
    erased: int  # texts: each edit counts
    elsewhere: dict[str, int]  # the author's texts in the communities that were not named
    left: list[str]  # where the database may still hold what was erased


def erase_author(
    database: Database,
    author: str,
    communities: Communities,
    actor: str = "",
    visible: Communities = None,
) -> Erased:
    """If it is cut short, asking again finishes it."""

    def record(db: Transaction, community: str | None, texts: int) -> None:
        entry = Entry(
            at=datetime.now(UTC),
            actor=actor,
            event=Event.ERASE,
            detail=author,
            facts=Facts(texts=texts),
            community=community,
        )
        audit.record(db, entry)

    with database.reading() as db:
        found = erasure.by_author(db, author, visible)
    named = {name: ids for name, ids in found.items() if communities is None or name in communities}
    erased, copies = 0, delete_copies(database) if named else []
    for community, ids in named.items():
        for start in range(0, len(ids), _AT_ONCE):
            with database.writing() as db:
                if texts := erasure.erase(db, ids[start : start + _AT_ONCE]):
                    record(db, community, texts)
            erased += texts
    if not erased:
        with database.writing() as db:
            for asked in communities or [None]:
                record(db, asked, 0)
    return Erased(
        erased=erased,
        elsewhere={name: len(ids) for name, ids in found.items() if name not in named},
        left=copies + scrub(database),
    )


def tidy(database: Database, retention_days: float | None) -> bool:
    """Erase what has expired, and finish what erasures have left. Returns whether there is more."""
    if retention_days:
        moment = datetime.now(UTC) - timedelta(days=retention_days)
        with database.reading() as db:
            ids = erasure.older_than(db, moment, _AT_ONCE)
        if ids:
            for left in delete_copies(database):
                logger.error("%s", left)
            with database.writing() as db:
                erased = erasure.erase(db, erasure.still_idle(db, ids))
            logger.info("erased %d texts that were over %g days old", erased, retention_days)
        if len(ids) == _AT_ONCE:
            return True
    database.expire_copies()
    scrub(database, wait_seconds=1, at_any_size=is_lull(database))
    return False
