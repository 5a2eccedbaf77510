"""Every refusal is `{"detail": "..."}`, naming the cause and never repeating the request."""

import logging

from fastapi import FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from moderation.domain.errors import ConflictError, NotFoundError, StoreError
from moderation.domain.posts import storable
from moderation.settings import describe_errors

MAX_REQUEST_BYTES = 8 * 1024 * 1024
_LONGEST_DETAIL = 1_000

logger = logging.getLogger(__name__)


def add_refusals(app: FastAPI) -> None:
    app.add_middleware(_limit_body)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        if isinstance(error.body, bytes):
            return _problem(415, "send the body as JSON, with `Content-Type: application/json`")
        return _problem(422, describe_errors(error.errors()))

    @app.exception_handler(NotFoundError)
    async def missing(_: Request, error: NotFoundError) -> JSONResponse:
        return _problem(404, str(error))

    @app.exception_handler(ConflictError)
    async def stale(_: Request, error: ConflictError) -> JSONResponse:
        return _problem(409, str(error))

    @app.exception_handler(StoreError)
    async def unavailable(_: Request, error: StoreError) -> JSONResponse:
        logger.error("%s", error)
        return _problem(503, "the database cannot be reached; try again", {"Retry-After": "5"})


def _problem(status: int, detail: str, headers: dict[str, str] | None = None) -> JSONResponse:
    # A detail can name a key that the caller made up.
    return JSONResponse({"detail": storable(detail[:_LONGEST_DETAIL])}, status, headers)


def _limit_body(app: ASGIApp) -> ASGIApp:
    """Starlette has such a limit too, but its answer does not say what the limit is."""

    async def limited(scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        def refuse_over(size: int) -> None:
            if size > MAX_REQUEST_BYTES:
                limit = f"{MAX_REQUEST_BYTES >> 20} MB ({MAX_REQUEST_BYTES} bytes)"
                raise HTTPException(413, f"a request may hold at most {limit}")

        async def counted() -> Message:
            nonlocal received
            refuse_over(int(Headers(scope=scope).get("content-length", 0)))
            message = await receive()
            received += len(message.get("body", b""))
            refuse_over(received)
            return message

        await app(scope, counted if scope["type"] == "http" else receive, send)

    return limited
