"""Signing in and out, joining by invitation, and preferences."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response
from fastapi.responses import RedirectResponse

from moderation.domain.bodies import Name
from moderation.domain.errors import ConflictError, ForbiddenError, InputError, TooSoonError
from moderation.service.accounts import sign_in
from moderation.web.console.forms import Fields
from moderation.web.console.preferences import PREFERENCES_COOKIE, Preferences
from moderation.web.console.render import Render, link, redirect
from moderation.web.console.visitors import HOME, SESSION_COOKIE, new_token, set_cookie
from moderation.web.context import Service
from moderation.web.refusals import refusal_of

router = APIRouter()
_A_YEAR = 365 * 24 * 3600
_Back = Annotated[str, Query(pattern=f"^{HOME}/")]


class Credentials(Fields, frozen=True):
    name: Name
    password: Name


def invitation_link(address: str, invitation: str) -> str:
    return address + link(f"/join/{invitation}")


@router.get("/sign-in")
async def sign_in_page(render: Render) -> Response:
    return render("sign-in", typed="")


@router.post("/sign-in")
def submit_sign_in(
    form: Annotated[Credentials, Form()],
    request: Request,
    service: Service,
    render: Render,
    back: _Back = f"{HOME}/",
) -> Response:
    try:
        token = sign_in.sign_in(service.database, form.name.strip(), form.password)
    except (ForbiddenError, TooSoonError) as error:
        return render("sign-in", refusal_of(error), typed=form.name)
    return _with_session(request, RedirectResponse(back, 303), token)


@router.post("/sign-out")
def sign_out(request: Request, service: Service) -> Response:
    sign_in.sign_out(service.database, request.cookies[SESSION_COOKIE])
    return _with_session(request, redirect("/sign-in"), new_token())


@router.get("/join/{invitation}")
def join_page(invitation: str, service: Service, render: Render) -> Response:
    grant = sign_in.invited_as(service.database, invitation)
    return render("join", grant=grant, typed="", shortest=sign_in.SHORTEST_PASSWORD)


@router.post("/join/{invitation}")
def join(
    invitation: str,
    form: Annotated[Credentials, Form()],
    request: Request,
    service: Service,
    render: Render,
) -> Response:
    try:
        token = sign_in.join(service.database, invitation, form.name.strip(), form.password)
    except (InputError, ConflictError) as error:
        grant, shortest = (
            sign_in.invited_as(service.database, invitation),
            sign_in.SHORTEST_PASSWORD,
        )
        return render("join", refusal_of(error), grant=grant, typed=form.name, shortest=shortest)
    return _with_session(request, redirect("/"), token)


@router.post("/preferences")
async def prefer(form: Annotated[Preferences, Form()], request: Request, back: _Back) -> Response:
    response = RedirectResponse(back, 303)
    set_cookie(request, response, PREFERENCES_COOKIE, form.as_cookie(), _A_YEAR)
    return response


def _with_session(request: Request, response: Response, token: str) -> Response:
    set_cookie(request, response, SESSION_COOKIE, token)
    return response
