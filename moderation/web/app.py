"""Assemble the web application."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing
from functools import partial
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse, RedirectResponse
from fastapi_offline import FastAPIOffline

from moderation.detect.moderator import Moderator
from moderation.service.erase import tidy
from moderation.service.pictures.fetch import give_up_abandoned
from moderation.service.policy.live import LivePolicy
from moderation.service.submit.intake import Intake
from moderation.service.submit.limits import RateLimiter
from moderation.settings import Settings
from moderation.store.database import Database
from moderation.web.admission import IN_TURN, Admitting
from moderation.web.api import (
    cases,
    check,
    events,
    hooks,
    monitoring,
    openai,
    perspective,
    policy,
    posts,
)
from moderation.web.console.addresses import HOME
from moderation.web.console.app import create_console
from moderation.web.context import AppState
from moderation.web.refusals import Refusal, answer_refusals
from moderation.worker.background import in_background
from moderation.worker.connections import PlatformConnection, connected
from moderation.worker.picture_reader import ReaderProcess
from moderation.worker.runner import running

_TIDY_SECONDS = 60


def create_app(
    settings: Settings, database: Database, moderator: Moderator, *, rewrites_file: bool = True
) -> FastAPI:
    live = LivePolicy(moderator, database, rewrites_file)
    connections = {
        name: PlatformConnection(name, settings, database) for name in settings.connections
    }
    inlet = None
    if settings.inlet:
        from moderation.worker.inlet import Inlet

        inlet = Inlet(settings)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, AppState]]:
        async with AsyncExitStack() as stack:
            wake_ups = stack.enter_context(in_background(settings, database, live))
            intake = Intake(database, settings, *wake_ups)
            tidying = partial(tidy, database, settings.retention_days)
            stack.enter_context(running(tidying, _TIDY_SECONDS))
            giving_up = partial(give_up_abandoned, database, settings)
            stack.enter_context(running(giving_up, _TIDY_SECONDS))
            if inlet:
                stack.enter_context(inlet.open(intake))
            await stack.enter_async_context(connected(connections, live, intake))
            yield {
                "running": AppState(
                    settings=settings,
                    database=database,
                    live=live,
                    connections=connections,
                    intake=intake,
                    picture_reader=stack.enter_context(closing(ReaderProcess())),
                    rate_limiter=RateLimiter(settings.queue.key_posts_a_minute),
                )
            }

    # The offline variant serves the OpenAPI page's scripts itself, and not from a CDN.
    app = FastAPIOffline(
        title="moderation",
        version=version("moderation"),
        redoc_url=None,
        lifespan=lifespan,
        dependencies=[IN_TURN],
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.add_middleware(Admitting)
    answer_refusals(app, _as_json)
    app.router.routes[:0] = posts.busiest.routes
    for part in (posts, events, check, cases, policy, hooks, monitoring, openai, perspective):
        app.include_router(part.router)
    app.mount(HOME, create_console())
    for path in ("/", HOME):
        app.get(path, include_in_schema=False)(lambda: RedirectResponse(f"{HOME}/"))
    return app


def _as_json(request: Request, refusal: Refusal) -> Response:
    """Another service's clients expect its errors too."""
    if request.url.path.endswith(hooks.BEFORE_DELIVERY):
        return PlainTextResponse(f"Not checked: {refusal.detail}", refusal.status, refusal.headers)
    body = {"detail": refusal.detail}
    for api, start in ((openai, openai.PATH), (perspective, perspective.METHODS)):
        if request.url.path.startswith(start):
            refusal = refusal._replace(status=400) if refusal.status == 422 else refusal
            body = api.error_body(refusal)
    return JSONResponse(body, refusal.status, refusal.headers)
