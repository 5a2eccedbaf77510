"""Who is at the browser, and whether a form really came from our page."""

import hmac
import secrets
from typing import Annotated

from fastapi import Depends, Request

from moderation.domain.callers import Caller, Role
from moderation.domain.errors import ForbiddenError
from moderation.domain.messages import Message
from moderation.service.accounts.access import hashed
from moderation.service.accounts.sign_in import signed_in
from moderation.web.admission import SESSION_COOKIE
from moderation.web.context import Service


class SignInNeededError(Exception):
    pass


def new_token() -> str:
    return secrets.token_urlsafe(32)


def form_token(cookie: str) -> str:
    return hashed(f"form {cookie}")


async def refuse_forgery(request: Request) -> None:
    """A form that is known to come from our page is kept, so that it can be offered again."""
    if request.method == "GET":
        return
    form, site = await request.form(), request.headers.get("sec-fetch-site")
    cookie = request.cookies.get(SESSION_COOKIE, "")
    # A neighbouring subdomain or port could have planted a cookie whose token it knows.
    ours = site not in ("cross-site", "same-site") and hmac.compare_digest(
        hashed(str(form.get("token"))), hashed(form_token(cookie))
    )
    if (ours and cookie) or site == "same-origin":
        request.state.form = form
    if not cookie:
        raise ForbiddenError(Message("the browser sent no cookie: allow cookies for this site"))
    if not ours:
        request.state.worth_resending = True
        raise ForbiddenError(Message("this form is out of date, so nothing was done"))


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
