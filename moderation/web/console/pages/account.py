"""Signing in and out, joining by invitation, passwords and preferences."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response
from fastapi.responses import RedirectResponse

from moderation.domain.bodies import Name
from moderation.domain.errors import ConflictError, ForbiddenError, InputError, TooSoonError
from moderation.service.accounts import invitations, sign_in
from moderation.web.admission import SESSION_COOKIE
from moderation.web.console.addresses import (
    HOME,
    redirect,
    require_private_line,
    set_cookie,
)
from moderation.web.console.forms import Fields
from moderation.web.console.preferences import PREFERENCES_COOKIE, Preferences
from moderation.web.console.render import Render
from moderation.web.console.unsent import OwnAddress, Unsent
from moderation.web.console.visitors import User, new_token
from moderation.web.context import Service
from moderation.web.refusals import refusal_of

router = APIRouter()
_A_YEAR = 365 * 24 * 3600
_Back = Annotated[OwnAddress, Query()]


class Credentials(Fields, frozen=True):
    name: Name = ""
    password: Name


class SignIn(Credentials, frozen=True):
    unsent_to: OwnAddress | None = None
    unsent: str = ""


class NewPassword(Fields, frozen=True):
    current_password: Name
    password: Name


@router.get("/sign-in")
async def sign_in_page(render: Render, back: _Back = f"{HOME}/") -> Response:
    return render("sign-in", typed="", unsent=None, back=back)


@router.post("/sign-in")
def submit_sign_in(
    form: Annotated[SignIn, Form()],
    request: Request,
    service: Service,
    render: Render,
    back: _Back = f"{HOME}/",
) -> Response:
    unsent = Unsent(to=form.unsent_to, body=form.unsent) if form.unsent_to else None
    try:
        require_private_line(request, service.settings)
        token = sign_in.sign_in(service.database, form.name.strip(), form.password)
    except (ForbiddenError, TooSoonError) as error:
        return render("sign-in", refusal_of(error), typed=form.name, unsent=unsent, back=back)
    if unsent:
        return render("resend", session=token, unsent=unsent, here=back)
    return _with_session(request, RedirectResponse(back, 303), token)


@router.post("/sign-out")
def sign_out(request: Request, service: Service) -> Response:
    sign_in.sign_out(service.database, request.cookies[SESSION_COOKIE])
    return _with_session(request, redirect("/sign-in"), new_token())


@router.get("/join/{token}")
def join_page(token: str, service: Service, render: Render) -> Response:
    return render("join", invitation=invitations.find(service.database, token), typed="")


@router.post("/join/{token}")
def join(
    token: str,
    form: Annotated[Credentials, Form()],
    request: Request,
    service: Service,
    render: Render,
) -> Response:
    try:
        require_private_line(request, service.settings)
        session = invitations.join(service.database, token, form.name.strip(), form.password)
    except (InputError, ConflictError, ForbiddenError) as error:
        invitation = invitations.find(service.database, token)
        return render("join", refusal_of(error), invitation=invitation, typed=form.name)
    return _with_session(request, redirect("/"), session)


@router.get("/password")
async def password_page(_: User, render: Render, changed: bool = False) -> Response:
    return render("password", changed=changed)


@router.post("/password")
def change_password(
    form: Annotated[NewPassword, Form()],
    request: Request,
    user: User,
    service: Service,
    render: Render,
) -> Response:
    try:
        token = sign_in.change_password(
            service.database, user, form.current_password, form.password
        )
    except (InputError, ForbiddenError, TooSoonError) as error:
        return render("password", refusal_of(error), changed=False)
    return _with_session(request, redirect("/password", changed=True), token)


@router.post("/preferences")
async def prefer(form: Annotated[Preferences, Form()], request: Request, back: _Back) -> Response:
    response = RedirectResponse(back, 303)
    set_cookie(request, response, PREFERENCES_COOKIE, form.as_cookie(), _A_YEAR)
    return response


def _with_session(request: Request, response: Response, token: str) -> Response:
    set_cookie(request, response, SESSION_COOKIE, token)
    return response
