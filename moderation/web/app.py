"""Assemble the web application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.responses import RedirectResponse
from fastapi_offline import FastAPIOffline

from moderation.detect.moderator import Moderator
from moderation.service.live_policy import LivePolicy
from moderation.settings import Settings
from moderation.store.database import Database
from moderation.web.console.app import create_console
from moderation.web.console.visitors import HOME
from moderation.web.context import Running
from moderation.web.refusals import answer_refusals, as_json, limit_body
from moderation.web.routes import router
from moderation.worker.background import background_job
from moderation.worker.runner import running


def create_app(settings: Settings, database: Database, moderator: Moderator) -> FastAPI:
    live = LivePolicy(moderator, database)
    job = background_job(settings, database, live)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Running]]:
        with running(job, settings.queue.sweep_seconds) as wake:
            yield {"running": Running(settings=settings, database=database, live=live, wake=wake)}

    # The offline variant serves the OpenAPI page's scripts itself, and not from a CDN.
    app = FastAPIOffline(
        title="moderation",
        version=version("moderation"),
        redoc_url=None,
        lifespan=lifespan,
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.add_middleware(limit_body)
    answer_refusals(app, as_json)
    app.include_router(router)
    app.mount(HOME, create_console())
    for path in ("/", HOME):
        app.get(path, include_in_schema=False)(lambda: RedirectResponse(f"{HOME}/"))
    return app
