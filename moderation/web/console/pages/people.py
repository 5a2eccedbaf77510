"""Invite and edit users, make keys, and revoke either."""

from typing import Annotated
from urllib.parse import quote, unquote

from fastapi import APIRouter, Form, Request, Response
from pydantic import Field

from moderation.domain.bodies import Name
from moderation.domain.callers import Caller, CallerKind, Grant, Role
from moderation.domain.errors import ConflictError, InputError, NotFoundError
from moderation.domain.messages import Message
from moderation.service.accounts import access, invitations
from moderation.service.accounts.communities import KnownCommunities
from moderation.web.console.addresses import (
    HOME,
    invitation_link,
    public_address,
    redirect,
    set_cookie,
)
from moderation.web.console.communities import Communities
from moderation.web.console.forms import Fields, RowId
from moderation.web.console.render import Render
from moderation.web.console.visitors import AdminOfAll
from moderation.web.context import AppState, Service
from moderation.web.refusals import Refusal, refusal_of

router = APIRouter()
# A new key or link is carried to the next page, so that loading that again makes no second one.
_MADE_COOKIE = "moderation_made"
_MADE_SECONDS = 60


class Access(Fields, frozen=True):
    role: Role
    communities: list[Name] = Field([])
    other_community: Name = ""

    def grant(self, known: KnownCommunities, kept: Grant | None = None) -> Grant:
        """Only a key may name a new community, since it is what brings the first post."""
        names = [*self.communities, *filter(None, [self.other_community.strip()])]
        known.require(name for name in names if not (kept and name in (kept.communities or ())))
        return Grant(role=self.role, communities=tuple(dict.fromkeys(names)) or None)


class Admission(Access, frozen=True):
    kind: CallerKind
    name: Name = ""

    def grant(self, known: KnownCommunities, kept: Grant | None = None) -> Grant:
        if self.kind is CallerKind.KEY and (new := self.other_community.strip()):
            known.refuse_slip(new)
            kept = Grant(role=self.role, communities=(new,))
        return super().grant(known, kept)


@router.get("/people")
def people(request: Request, _: AdminOfAll, service: Service, render: Render) -> Response:
    kind, _space, secret = unquote(request.cookies.get(_MADE_COOKIE, "")).partition(" ")
    response = _page(service, render, made=(kind, secret) if secret else None)
    response.delete_cookie(_MADE_COOKIE, HOME)
    return response


@router.post("/people")
def admit(
    form: Annotated[Admission, Form()],
    request: Request,
    admin: AdminOfAll,
    communities: Communities,
    service: Service,
    render: Render,
) -> Response:
    try:
        grant = form.grant(communities.known)
        if form.kind is CallerKind.KEY:
            secret = access.create_key(service.database, form.name.strip(), grant, admin.name)
        else:
            secret = _link(request, service, invitations.invite(service.database, grant, admin))
    except (ConflictError, InputError) as error:
        return _page(service, render, refusal_of(error), draft=form)
    return _showing(request, form.kind, secret)


@router.post("/people/invitations/cancel")
def cancel(invitation: Annotated[Name, Form()], admin: AdminOfAll, service: Service) -> Response:
    invitations.cancel(service.database, invitation, admin.name)
    return redirect("/people")


@router.get("/people/{number}")
def user(number: RowId, admin: AdminOfAll, service: Service, render: Render) -> Response:
    found = _another(number, admin, service, CallerKind.USER)
    return render("user", person=found, draft=found)


@router.post("/people/{number}")
def edit(
    number: RowId,
    form: Annotated[Access, Form()],
    admin: AdminOfAll,
    communities: Communities,
    service: Service,
    render: Render,
) -> Response:
    found = _another(number, admin, service, CallerKind.USER)
    try:
        grant = form.grant(communities.known, found)
        access.change_access(service.database, found.name, grant, admin.name)
    except InputError as error:
        return render("user", refusal_of(error), person=found, draft=form)
    return redirect("/people")


@router.post("/people/{number}/reset")
def reset(number: RowId, request: Request, admin: AdminOfAll, service: Service) -> Response:
    found = _another(number, admin, service, CallerKind.USER)
    token = invitations.reset_password(service.database, found.name, admin)
    return _showing(request, "reset", _link(request, service, token))


@router.post("/people/{number}/revoke")
def revoke(number: RowId, admin: AdminOfAll, service: Service) -> Response:
    found = _another(number, admin, service, *CallerKind)
    access.revoke(service.database, found.kind, found.name, admin.name)
    return redirect("/people")


def _another(number: int, admin: Caller, service: AppState, *kinds: CallerKind) -> Caller:
    """Nobody changes their own access, so that one admin is always left."""
    if number == admin.id:
        raise ConflictError(Message("ask another admin to change your own access"))
    for kind in kinds:
        for caller in access.list_callers(service.database, kind):
            if caller.id == number:
                return caller
    raise NotFoundError(Message("this user or key has been revoked, or never existed"))


def _link(request: Request, service: AppState, token: str) -> str:
    return invitation_link(public_address(request, service.settings), token)


def _showing(request: Request, kind: str, secret: str) -> Response:
    response = redirect("/people")
    set_cookie(request, response, _MADE_COOKIE, quote(f"{kind} {secret}", ""), _MADE_SECONDS)
    return response


def _page(
    service: AppState,
    render: Render,
    refusal: Refusal | None = None,
    made: tuple[str, str] | None = None,
    draft: Admission | None = None,
) -> Response:
    kinds = (CallerKind.USER, CallerKind.KEY)
    return render(
        "people",
        refusal,
        callers={kind: access.list_callers(service.database, kind) for kind in kinds},
        invitations=invitations.list_open(service.database),
        made=made,
        draft=draft,
    )
