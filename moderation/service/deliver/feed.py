"""Read the feed of events, a page at a time."""

from moderation.domain.callers import Grant
from moderation.domain.errors import InputError
from moderation.domain.events import Events
from moderation.store.database import Database
from moderation.store.deliver import events

_MOST_SEARCHED = 50_000  # for a caller who may see few of them


def events_after(database: Database, caller: Grant, after: int, limit: int) -> Events:
    with database.reading() as db:
        last = events.last_position(db)
        # Mostly nothing is new, and asking should not take SQLite's one write lock.
        wants_more = last < after + limit and events.any_unnumbered(db)
    if after > last:
        raise InputError(
            f"after: the feed ends at {last}. If the database was restored, go on from there"
        )
    if wants_more:
        with database.writing() as db:
            events.number(db)
    with database.reading() as db:
        last = min(events.last_position(db), after + _MOST_SEARCHED)
        last = events.end_of_page(db, caller.communities, after, last, limit)
        found = events.between(db, caller.communities, after, last, limit)
    return Events(events=found, next=found[-1].cursor if len(found) == limit else str(last))
