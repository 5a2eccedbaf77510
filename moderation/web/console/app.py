"""Assemble the console, which answers in pages where the API answers in JSON."""

from fastapi import Depends, FastAPI, Request, Response
from fastapi.staticfiles import StaticFiles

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
from moderation.web.console.render import Pages, redirect
from moderation.web.console.visitors import SignInNeededError, refuse_forgery
from moderation.web.refusals import Refusal, answer_refusals

ROUTERS = [
    part.router
    for part in (account, listings, cases, audit, dashboard, policy, model, connections, people)
]


def create_console() -> FastAPI:
    app = FastAPI(openapi_url=None, dependencies=[Depends(refuse_forgery)])
    app.state.pages = Pages()
    for router in ROUTERS:
        app.include_router(router)
    app.mount("/static", StaticFiles(packages=[(__package__, "static")]))
    answer_refusals(app, _refusal_page)
    app.add_exception_handler(SignInNeededError, _to_sign_in)
    return app


def _refusal_page(request: Request, refusal: Refusal) -> Response:
    pages: Pages = request.app.state.pages
    return pages.render(request, "refused", refusal)


def _to_sign_in(request: Request, _: Exception) -> Response:
    return redirect("/sign-in", {"back": request.url.path if request.method == "GET" else None})
