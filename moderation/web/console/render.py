"""Render a template for one visitor, in their language."""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Any

import jinja2
from fastapi import Depends, Request, Response
from fastapi.responses import HTMLResponse

from moderation.detect.resolved import NEVER
from moderation.domain.callers import Role
from moderation.domain.messages import N_, translated
from moderation.domain.posts import MAX_NAME_CHARACTERS
from moderation.domain.review.audit import Event
from moderation.domain.review.cases import MAX_NOTE_CHARACTERS, NO_CASE, CaseKind
from moderation.domain.verdicts import Action
from moderation.service.accounts.passwords import SHORTEST_PASSWORD
from moderation.text.shown import safe_to_show
from moderation.web.admission import SESSION_COOKIE
from moderation.web.console import display
from moderation.web.console.addresses import allows_plain_http, asked_for, link, set_cookie
from moderation.web.console.catalogue import LANGUAGES, translations
from moderation.web.console.categories import CategoryNames
from moderation.web.console.communities import CommunityChoice
from moderation.web.console.preferences import Preferences
from moderation.web.console.visitors import form_token, new_token
from moderation.web.refusals import Refusal

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Pages:
    def __init__(self) -> None:
        self._templates = {language: _environment(language) for language in LANGUAGES}

    def render(
        self,
        request: Request,
        name: str,
        refusal: Refusal | None = None,
        *,
        session: str | None = None,
        here: str | None = None,
        **values: Any,
    ) -> Response:
        """`here` is the address that shows this page again, if the request's own does not."""
        service, user = request.state.running, getattr(request.state, "user", None)
        preferences = Preferences.of(request)
        cookie = session or request.cookies.get(SESSION_COOKIE) or new_token()
        templates = self._templates[preferences.language]
        html = templates.get_template(f"{name}.html").render(
            categories=CategoryNames(
                service.live.moderator,
                user,
                preferences.language,
                translations(preferences.language).gettext,
            ),
            page=name,
            here=here or asked_for(request),
            user=user,
            communities=user and CommunityChoice(user, service),
            allows_plain_http=allows_plain_http(service.settings),
            preferences=preferences,
            token=form_token(cookie),
            now=datetime.now(UTC),
            problem=refusal and refusal.detail,
            **values,
        )
        status, _, headers = refusal or Refusal(200, "")
        response = HTMLResponse(html, status, HEADERS | dict(headers or {}))
        if cookie != request.cookies.get(SESSION_COOKIE):
            set_cookie(request, response, SESSION_COOKIE, cookie)
        return response


def _environment(language: str) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=safe_to_show,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        extensions=["jinja2.ext.i18n"],
    )
    catalogue = translations(language)
    environment.install_gettext_translations(catalogue, newstyle=True)  # type: ignore[attr-defined]
    # `_` returns markup, which is printed as it is: give it a user's words through this filter.
    environment.filters.update(shown=safe_to_show)
    environment.filters.update(
        marked=display.marked,
        share=display.share,
        figure=display.figure,
        differences=display.differences,
    )
    environment.globals.update(
        N_=N_,
        name_of=catalogue.gettext,
        say=partial(translated, gettext=catalogue.gettext),
        link=link,
        Action=Action,
        NEVER=NEVER,
        CaseKind=CaseKind,
        Event=Event,
        Role=Role,
        NO_CASE=NO_CASE,
        SHORTEST_PASSWORD=SHORTEST_PASSWORD,
        MAX_NAME=MAX_NAME_CHARACTERS,
        MAX_NOTE=MAX_NOTE_CHARACTERS,
    )
    return environment


async def _renderer(request: Request) -> Callable[..., Response]:
    return partial(request.app.state.pages.render, request)


Render = Annotated[Callable[..., Response], Depends(_renderer)]
