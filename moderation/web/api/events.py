"""Follow what is decided."""

from typing import Annotated

from fastapi import APIRouter, Query

from moderation.domain.events import MAX_EVENTS, Events
from moderation.service.deliver.feed import events_after
from moderation.web.api import bodies
from moderation.web.context import AsAnyone, Service

router = APIRouter(responses=bodies.REFUSALS)


@router.get("/v1/events", tags=["posts"])
def read_events(
    service: Service,
    caller: AsAnyone,
    after: Annotated[str, Query(pattern=r"^[0-9]{0,18}$")] = "",
    limit: Annotated[int, Query(ge=1, le=MAX_EVENTS)] = 100,
) -> Events:
    """Verdicts, decisions, undos and mutes, in order and with none skipped. Go on from `next`."""
    return events_after(service.database, caller, int(after or 0), limit)
