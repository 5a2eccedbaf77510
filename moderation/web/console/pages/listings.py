"""The queue, and the list of all posts."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from moderation.service.review import listings
from moderation.web.console.forms import FilterForm
from moderation.web.console.render import Render
from moderation.web.console.visitors import User
from moderation.web.context import Service

router = APIRouter()


@router.get("/")
def queue(
    filter_form: Annotated[FilterForm, Query()], user: User, service: Service, render: Render
) -> Response:
    return render(
        "queue",
        waiting=listings.waiting(service.database, user, filter_form.filters()),
        query=filter_form.query(),
        undoable=service.review(user).undoable(),
    )


@router.get("/posts")
def posts(
    filter_form: Annotated[FilterForm, Query()], user: User, service: Service, render: Render
) -> Response:
    lines, older = listings.browse(
        service.database, user, filter_form.filters(), filter_form.before
    )
    return render("posts", lines=lines, older=older, query=filter_form.query())
