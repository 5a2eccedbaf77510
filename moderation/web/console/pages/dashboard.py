"""The dashboard, and the page for trying a text."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, Response
from pydantic import Field

from moderation.domain.bodies import Name, Text
from moderation.domain.errors import ForbiddenError, InputError
from moderation.service.judge.steps import judge_at_once
from moderation.service.reports.dashboard import dashboard
from moderation.web.console.communities import Communities
from moderation.web.console.forms import Fields
from moderation.web.console.render import Render
from moderation.web.console.visitors import Admin, User
from moderation.web.context import Service
from moderation.web.refusals import refusal_of

router = APIRouter()


class Period(Fields, frozen=True):
    days: int = Field(14, ge=1, le=90)
    community: Name | None = None


class Trial(Fields, frozen=True):
    text: Text = ""
    community: Name = ""
    channel: Name = ""
    author: Name | None = None


@router.get("/dashboard")
def figures(
    period: Annotated[Period, Query()],
    admin: Admin,
    communities: Communities,
    service: Service,
    render: Render,
) -> Response:
    communities.check(period.community)
    board = dashboard(service.database, admin.narrowed_to(period.community), period.days)
    return render("dashboard", board=board, period=period)


@router.get("/try")
def try_page(_: User, render: Render) -> Response:
    return render("try", form=Trial(), verdict=None)


@router.post("/try")
def try_text(
    form: Annotated[Trial, Form()],
    user: User,
    communities: Communities,
    service: Service,
    render: Render,
) -> Response:
    try:
        communities.check(form.community)
    except (ForbiddenError, InputError) as error:
        return render("try", refusal_of(error), form=form, verdict=None)
    moderator, place = service.live.moderator(), form.model_dump(exclude={"text"})
    [verdict] = judge_at_once(service.database, moderator, user, [form.text], **place)
    levels = moderator.resolved(form.community or user.only_community, form.channel).levels
    return render("try", form=form, verdict=verdict, levels=levels)
