"""The webhooks by which platforms reach their connections."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse

from moderation.domain.errors import NotFoundError
from moderation.domain.platforms import Hook, Reply
from moderation.web.context import Service

router = APIRouter()
# Synapse holds any refusal in JSON against the message, and lets it through on any other.
BEFORE_DELIVERY = "/check_event_for_spam"


@router.api_route("/hooks/{rest:path}", methods=["POST", "PUT"], include_in_schema=False)
async def hook(rest: str, request: Request, service: Service) -> Response:
    """A platform's own signature stands in for a key."""
    name, _, path = rest.partition("/")
    if name not in service.connections:
        raise NotFoundError("this connection has no webhook")
    received = Hook(path=path, headers=dict(request.headers), body=await request.body())
    answer = await service.connections[name].receive(received)
    if isinstance(answer, Reply):
        return JSONResponse(answer.body, answer.status)
    return Response(status_code=204) if answer is None else JSONResponse(answer)
