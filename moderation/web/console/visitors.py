"""Who is at the browser, and whether a form really came from our page."""

import hmac
import secrets
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import Depends, Request, Response

from moderation.domain.callers import Caller, Role
from moderation.domain.errors import ForbiddenError
from moderation.domain.messages import Message
from moderation.service.accounts.access import hashed
from moderation.service.accounts.sign_in import signed_in
from moderation.web.context import Service

HOME = "/console"
# Before sign-in it holds a random value that only ties a form to the browser.
SESSION_COOKIE = "moderation_session"
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class SignInNeededError(Exception):
    pass


def new_token() -> str:
    return secrets.token_urlsafe(32)


def form_token(cookie: str) -> str:
    return hashed(f"form {cookie}")


def origin(request: Request) -> str:
    """The address as the browser knows it, which a proxy may have changed since."""
    return request.headers.get("origin") or f"{request.url.scheme}://{request.url.netloc}"


def set_cookie(
    request: Request, response: Response, name: str, value: str, seconds: int | None = None
) -> None:
    address = urlsplit(origin(request))
    # Safari drops a secure cookie even on loopback, where nothing crosses a network.
    local = address.scheme == "http" and address.hostname in _LOOPBACK
    response.set_cookie(name, value, seconds, path=HOME, secure=not local, httponly=True)


async def refuse_forgery(request: Request) -> None:
    if request.method == "GET":
        return
    if not (cookie := request.cookies.get(SESSION_COOKIE)):
        raise ForbiddenError(
            Message("the browser sent no cookie: allow cookies, and use HTTPS or localhost")
        )
    sent = str((await request.form()).get("token"))
    # A neighbouring subdomain or port could have planted a cookie whose token it knows.
    foreign = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
    if foreign or not hmac.compare_digest(hashed(sent), hashed(form_token(cookie))):
        raise ForbiddenError(Message("this form is out of date: load the page again"))


def _user(request: Request, service: Service) -> Caller:
    user = signed_in(service.database, request.cookies.get(SESSION_COOKIE, ""))
    if user is None:
        raise SignInNeededError
    request.state.user = user
    return user


User = Annotated[Caller, Depends(_user)]


async def _admin(user: User) -> Caller:
    if user.role is not Role.ADMIN:
        raise ForbiddenError(Message("this page is for admins"))
    return user


Admin = Annotated[Caller, Depends(_admin)]


async def _admin_of_all(admin: Admin) -> Caller:
    if admin.communities is not None:
        raise ForbiddenError(Message("this page is for admins of every community"))
    return admin


AdminOfAll = Annotated[Caller, Depends(_admin_of_all)]
