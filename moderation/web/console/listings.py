"""The queue, and the list of all posts."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from moderation.service import listings
from moderation.web.console.forms import Narrowing
from moderation.web.console.pages import Render
from moderation.web.console.visitors import User
from moderation.web.context import Service

router = APIRouter()


@router.get("/")
def queue(
    narrowing: Annotated[Narrowing, Query()], user: User, service: Service, render: Render
) -> Response:
    return render(
        "queue",
        waiting=listings.waiting(service.database, user, narrowing.filters()),
        query=narrowing.query(),
        undoable=service.review(user).undoable(),
    )


@router.get("/posts")
def posts(
    narrowing: Annotated[Narrowing, Query()], user: User, service: Service, render: Render
) -> Response:
    lines, older = listings.browse(service.database, user, narrowing.filters(), narrowing.before)
    return render("posts", lines=lines, older=older, query=narrowing.query())
