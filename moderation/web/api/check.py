"""Judge at once, and store nothing."""

from fastapi import APIRouter

from moderation.web.api import bodies
from moderation.web.context import AsAnyone, Service

router = APIRouter(responses=bodies.REFUSALS)


@router.post("/v1/check", tags=["posts"])
def check_texts(body: bodies.Texts, service: Service, caller: AsAnyone) -> bodies.Verdicts:
    """Judge texts at once, and store nothing."""
    community, channel = body.community or "", body.channel or ""
    caller.narrowed_to(community)
    service.count_texts(caller, body.texts)
    moderator = service.live.moderator()
    return bodies.Verdicts(
        verdicts=moderator.check(body.texts, community=community, channel=channel)
    )
