"""The model in force, and where a candidate in its shadow disagrees."""

from fastapi import APIRouter, Response

from moderation.service.models.rollout import status
from moderation.service.review.listings import PAGE
from moderation.web.console.forms import RowId
from moderation.web.console.render import Render
from moderation.web.console.visitors import Admin
from moderation.web.context import Service

router = APIRouter()


@router.get("/model")
def model(admin: Admin, service: Service, render: Render, before: RowId | None = None) -> Response:
    found = status(service.database, admin.communities, before)
    older = found.disagreements[-1].line.id if len(found.disagreements) == PAGE else None
    version = service.live.moderator().model_version
    return render("model", version=version, older=older, **vars(found))
