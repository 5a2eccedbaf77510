"""Invite users, make keys, and revoke either."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from moderation.domain.bodies import Name, Note
from moderation.domain.callers import CallerKind, Grant, Role
from moderation.domain.errors import ConflictError
from moderation.domain.messages import Message
from moderation.service.accounts import access
from moderation.service.accounts.sign_in import invite
from moderation.web.console.forms import Fields
from moderation.web.console.pages.account import invitation_link
from moderation.web.console.render import Render, redirect
from moderation.web.console.visitors import AdminOfAll, origin
from moderation.web.context import AppState, Service

router = APIRouter()


class Admission(Fields, frozen=True):
    kind: CallerKind
    role: Role
    name: Name = ""
    communities: Note = ""  # one a line


class Revocation(Fields, frozen=True):
    kind: CallerKind
    caller: int


@router.get("/people")
def people(_: AdminOfAll, service: Service, render: Render) -> Response:
    return _page(service, render)


@router.post("/people")
def admit(
    form: Annotated[Admission, Form()],
    request: Request,
    admin: AdminOfAll,
    service: Service,
    render: Render,
) -> Response:
    communities = tuple(filter(None, map(str.strip, form.communities.split("\n"))))
    grant = Grant(role=form.role, communities=communities or None)
    if form.kind is CallerKind.KEY:
        secret = access.create_key(service.database, form.name.strip(), grant, admin.name)
    else:
        secret = invitation_link(origin(request), invite(service.database, grant, admin))
    return _page(service, render, (form.kind, secret))


@router.post("/people/revoke")
def revoke(form: Annotated[Revocation, Form()], admin: AdminOfAll, service: Service) -> Response:
    if form.caller == admin.id:
        raise ConflictError(Message("ask another admin to revoke you"))
    for caller in access.list_callers(service.database, form.kind):
        if caller.id == form.caller:
            access.revoke(service.database, caller.kind, caller.name, admin.name)
    return redirect("/people")


def _page(
    service: AppState, render: Render, made: tuple[CallerKind, str] | None = None
) -> Response:
    kinds = (CallerKind.USER, CallerKind.KEY)
    callers = {kind: access.list_callers(service.database, kind) for kind in kinds}
    return render("people", callers=callers, made=made)
