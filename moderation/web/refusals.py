"""Every refusal names its cause and never repeats the request."""

import logging
from collections.abc import Callable, Mapping
from json import JSONDecodeError
from typing import NamedTuple

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException as AnyHTTPException

from moderation.domain import errors
from moderation.domain.messages import Message, message_of
from moderation.domain.posts import storable
from moderation.domain.validation import describe_errors

_LONGEST_DETAIL = 1_000
_STATUSES: dict[type[Exception], int] = {
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.InputError: 422,
    errors.ConfigError: 422,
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
        case AnyHTTPException(__cause__=UnicodeDecodeError()):
            return Refusal(400, "send the body in UTF-8")
        case AnyHTTPException():
            return Refusal(error.status_code, error.detail, error.headers)
        case RequestValidationError(body=bytes()):
            return Refusal(415, "send the body as JSON, with `Content-Type: application/json`")
        case RequestValidationError(__cause__=JSONDecodeError() as cause):
            return Refusal(422, f"the body is not valid JSON: {cause}")
        case RequestValidationError():
            return Refusal(422, describe_errors(error.errors()))
        case errors.TooSoonError():
            return Refusal(429, message_of(error), {"Retry-After": str(error.seconds)})
        case errors.StoreError():
            logger.error("%s", error)
            detail = Message("the database cannot be reached; try again")
            return Refusal(503, detail, {"Retry-After": "5"})
    return Refusal(_STATUSES[type(error)], message_of(error))
