"""Assemble the console, which answers in pages where the API answers in JSON."""

from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles

from moderation.domain.messages import Message
from moderation.domain.validation import describe_errors
from moderation.web.admission import IN_TURN
from moderation.web.console.addresses import asked_for, came_from, link, redirect
from moderation.web.console.pages import (
    account,
    audit,
    cases,
    connections,
    dashboard,
    listings,
    model,
    people,
    policy,
)
from moderation.web.console.render import Pages
from moderation.web.console.unsent import Unsent
from moderation.web.console.visitors import SignInNeededError, refuse_forgery
from moderation.web.refusals import Refusal, answer_refusals

ROUTERS = [
    part.router
    for part in (account, listings, cases, audit, dashboard, policy, model, connections, people)
]
# In place of the framework's own words.
_BY_STATUS = {
    400: Message("the form could not be read"),
    404: Message("there is no such page"),
    405: Message("this address takes a form, and has no page of its own"),
}


def create_console() -> FastAPI:
    app = FastAPI(
        openapi_url=None, redirect_slashes=False, dependencies=[IN_TURN, Depends(refuse_forgery)]
    )
    app.state.pages = Pages()
    for router in ROUTERS:
        app.include_router(router)
    app.mount("/static", StaticFiles(packages=[(__package__, "static")]))
    answer_refusals(app, _refusal_page)
    app.add_exception_handler(RequestValidationError, _invalid)
    app.add_exception_handler(SignInNeededError, _to_sign_in)
    return app


def _refusal_page(request: Request, refusal: Refusal) -> Response:
    pages: Pages = request.app.state.pages
    if not isinstance(refusal.detail, Message):
        refusal = refusal._replace(detail=_BY_STATUS.get(refusal.status, refusal.detail))
    passing = refusal.status in (429, 503) or hasattr(request.state, "worth_resending")
    unsent = Unsent.of(request) if passing else None
    here = came_from(request) if request.method == "POST" else None
    return pages.render(request, "refused", refusal, unsent=unsent, here=here)


def _invalid(request: Request, error: Exception) -> Response:
    """A field is named as the address or the form names it, without the part of the request."""
    assert isinstance(error, RequestValidationError)
    faults = error.errors()
    if any(fault["loc"][0] == "path" for fault in faults):
        return _refusal_page(request, Refusal(404, ""))
    named = [fault | {"loc": fault["loc"][1:2]} for fault in faults]
    return _refusal_page(request, Refusal(422, describe_errors(named)))


def _to_sign_in(request: Request, _: Exception) -> Response:
    if request.method == "GET":
        return redirect("/sign-in", back=asked_for(request))
    pages: Pages = request.app.state.pages
    back = came_from(request)
    shown: dict[str, Any] = {"typed": "", "unsent": Unsent.of(request), "back": back}
    return pages.render(
        request, "sign-in", Refusal(403, ""), here=link("/sign-in", back=back), **shown
    )
