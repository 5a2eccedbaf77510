"""The lists that a moderator leafs through, each within their communities."""

from collections.abc import Iterator
from typing import NamedTuple

from moderation.domain.callers import Caller
from moderation.domain.review.audit import AuditFilters, Entry
from moderation.domain.review.listings import Filters, ListedCase, ListedPost
from moderation.service.review.waves import grouped
from moderation.store import audit
from moderation.store.database import Database
from moderation.store.review import listings, review_queue

PAGE = 50
_GROUPED = 300
_EXPORTED_AT_ONCE = 5_000


class Waiting(NamedTuple):
    waves: list[list[ListedCase]]
    more: bool  # whether cases wait beyond these


def waiting(database: Database, caller: Caller, filters: Filters) -> Waiting:
    with database.reading() as db:
        first = review_queue.waiting(db, caller, filters, _GROUPED + 1)
    waves = grouped(first[:_GROUPED], PAGE)
    return Waiting(waves, sum(map(len, waves)) < len(first))


def browse(
    database: Database, caller: Caller, filters: Filters, before: int | None
) -> tuple[list[ListedPost], int | None]:
    with database.reading() as db:
        return listings.browse(db, caller.communities, filters, before, PAGE)


def audit_page(
    database: Database,
    caller: Caller,
    before: int | None,
    filters: AuditFilters | None = None,
    limit: int = PAGE,
) -> dict[int, Entry]:
    with database.reading() as db:
        return audit.entries(db, caller.communities, filters or AuditFilters(), limit, before)


def whole_audit(
    database: Database, caller: Caller, filters: AuditFilters
) -> Iterator[dict[int, Entry]]:
    """A slow download holds no connection between its pages."""
    before = None
    while page := audit_page(database, caller, before, filters, _EXPORTED_AT_ONCE):
        yield page
        before = min(page)
