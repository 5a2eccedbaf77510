"""The queue, and the list of all posts."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from moderation.service.review import listings
from moderation.web.console.communities import Communities
from moderation.web.console.forms import FilterForm
from moderation.web.console.render import Render
from moderation.web.console.visitors import User
from moderation.web.context import Service

router = APIRouter()
_Filters = Annotated[FilterForm, Query()]


@router.get("/")
def queue(
    form: _Filters, user: User, communities: Communities, service: Service, render: Render
) -> Response:
    communities.check(form.community)
    review, waiting = service.review(user), listings.waiting(service.database, user, form.filters())
    return render(
        "queue",
        waiting=waiting,
        leftovers=review.leftovers(form.filters()) if form.none_free and waiting.waves else None,
        query=form.query(),
        undoable=review.undoable(),
    )


@router.get("/posts")
def posts(
    form: _Filters, user: User, communities: Communities, service: Service, render: Render
) -> Response:
    communities.check(form.community)
    lines, older = listings.browse(service.database, user, form.filters(), form.before)
    return render("posts", lines=lines, older=older, query=form.query())
