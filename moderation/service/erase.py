"""Erase texts: one author's on request, or all that have outlived the retention period."""

import logging
from datetime import UTC, datetime, timedelta

from moderation.domain.callers import Communities
from moderation.domain.review.audit import Entry, Event
from moderation.store import audit, erasure
from moderation.store.database import Database

_AT_ONCE = 500  # a longer transaction would hold up SQLite's other writers

logger = logging.getLogger(__name__)


def erase_author(database: Database, author: str, communities: Communities, actor: str = "") -> int:
    """Returns how many texts went. If it is cut short, asking again finishes it."""
    with database.writing() as db:
        ids, now = erasure.by_author(db, author, communities), datetime.now(UTC)
        for community in communities or [None]:
            entry = Entry(
                at=now, actor=actor, event=Event.ERASE, detail=author, community=community
            )
            audit.record(db, entry)
    for start in range(0, len(ids), _AT_ONCE):
        with database.writing() as db:
            erasure.erase(db, ids[start : start + _AT_ONCE])
    database.empty_log()
    return len(ids)


def erase_expired(database: Database, days: float) -> bool:
    """Returns whether there may be more."""
    with database.reading() as db:
        ids = erasure.older_than(db, datetime.now(UTC) - timedelta(days=days), _AT_ONCE)
    if ids:
        with database.writing() as db:
            erasure.erase(db, ids)
        logger.info("erased %d texts that were over %g days old", len(ids), days)
    return len(ids) == _AT_ONCE
