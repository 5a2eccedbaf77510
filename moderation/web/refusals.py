"""Every refusal names its cause and never repeats the request."""

import logging
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException as AnyHTTPException
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.types import Message as AsgiMessage

from moderation.domain import errors
from moderation.domain.messages import Message, message_of
from moderation.domain.posts import storable
from moderation.domain.validation import describe_errors

MAX_REQUEST_BYTES = 8 * 1024 * 1024
# Parsing takes memory and time by the value, and 8 MB can hold four million.
MAX_REQUEST_VALUES = 50_000
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_LONGEST_DETAIL = 1_000
_STATUSES: dict[type[Exception], int] = {
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.InputError: 422,
}

logger = logging.getLogger(__name__)


class Refusal(NamedTuple):
    status: int
    detail: str
    headers: Mapping[str, str] | None = None


def answer_refusals(app: FastAPI, answer: Callable[[Request, Refusal], Response]) -> None:
    async def refuse(request: Request, error: Exception) -> Response:
        refusal = refusal_of(error)
        # A detail can name a key that the caller made up.
        if (tidy := storable(refusal.detail[:_LONGEST_DETAIL])) != refusal.detail:
            refusal = refusal._replace(detail=tidy)
        return answer(request, refusal)

    others = (AnyHTTPException, RequestValidationError, errors.TooSoonError, errors.StoreError)
    for kind in (*_STATUSES, *others):
        app.add_exception_handler(kind, refuse)


def refusal_of(error: Exception) -> Refusal:
    match error:
        case AnyHTTPException():
            return Refusal(error.status_code, error.detail, error.headers)
        case RequestValidationError(body=bytes()):
            return Refusal(415, "send the body as JSON, with `Content-Type: application/json`")
        case RequestValidationError():
            return Refusal(422, describe_errors(error.errors()))
        case errors.TooSoonError():
            return Refusal(429, message_of(error), {"Retry-After": str(error.seconds)})
        case errors.StoreError():
            logger.error("%s", error)
            detail = Message("the database cannot be reached; try again")
            return Refusal(503, detail, {"Retry-After": "5"})
    return Refusal(_STATUSES[type(error)], message_of(error))


def limit_body(app: ASGIApp) -> ASGIApp:
    """Starlette has such a limit too, but its answer does not say what the limit is."""

    async def limited(scope: Scope, receive: Receive, send: Send) -> None:
        received = bytearray()

        def refuse_over(size: int) -> None:
            if size > MAX_REQUEST_BYTES:
                limit = f"{MAX_REQUEST_BYTES >> 20} MB ({MAX_REQUEST_BYTES} bytes)"
                raise HTTPException(
                    413, Message("a request may hold at most %(limit)s", limit=limit)
                )

        async def counted() -> AsgiMessage:
            refuse_over(int(Headers(scope=scope).get("content-length", 0)))
            message = await receive()
            received.extend(message.get("body", b""))
            refuse_over(len(received))
            if not message.get("more_body") and _has_too_many_values(received):
                raise HTTPException(
                    413, f"a request may hold at most {MAX_REQUEST_VALUES:,} values"
                )
            return message

        await app(scope, counted if scope["type"] == "http" else receive, send)

    return limited


def _has_too_many_values(body: bytearray) -> bool:
    """By the commas and brackets outside JSON's strings."""
    if len(body) <= MAX_REQUEST_VALUES:
        return False
    # Keys are strings too, so there can be twice as many of those.
    bare, strings = _STRING.subn(b"", body, count=2 * MAX_REQUEST_VALUES + 1)
    return max(sum(map(bare.count, (b",", b"[", b"{"))), strings / 2) > MAX_REQUEST_VALUES
