"""Show the policy in force, and backtest a changed one. Only the file changes it."""

from typing import Annotated

import tomli_w
from fastapi import APIRouter, Form, Response
from pydantic import Field

from moderation.detect.resolved import unassessed
from moderation.domain.callers import Caller
from moderation.domain.errors import ConfigError
from moderation.domain.messages import Message, message_of
from moderation.domain.policy import BACKTEST_DAYS, MOST_DAYS
from moderation.service.policy.backtest import backtest
from moderation.service.policy.suggest import Goal
from moderation.settings import hidden_config, home, parse_settings
from moderation.web.console.forms import Fields
from moderation.web.console.render import Render
from moderation.web.console.visitors import Admin
from moderation.web.context import AppState, Service
from moderation.web.refusals import Refusal

router = APIRouter()


class Candidate(Fields, frozen=True):
    text: str = ""
    days: int = Field(BACKTEST_DAYS, ge=1, le=MOST_DAYS)
    false_flags_percent: float | None = Field(None, ge=0, le=100)
    reviews_a_day: float | None = Field(None, ge=0)


@router.get("/policy")
def policy(admin: Admin, service: Service, render: Render) -> Response:
    # The file itself can hold passwords, and other communities' rules.
    values = service.live.policy().model_dump(mode="json", exclude_none=True)
    values["communities"] = {
        name: rules for name, rules in values["communities"].items() if admin.sees(name)
    }
    form = Candidate(text=tomli_w.dumps({"policy": values}))
    return render("policy", form=form, result=None, **_in_force(service, admin))


@router.post("/policy")
def try_policy(
    form: Annotated[Candidate, Form()], admin: Admin, service: Service, render: Render
) -> Response:
    moderator = service.live.moderator()
    shown = {"form": form, **_in_force(service, admin)}
    try:
        candidate = parse_settings(form.text, Message("the candidate")).policy
        moderator.vet(candidate)
    except ConfigError as error:
        return render("policy", Refusal(422, message_of(error)), result=None, **shown)
    percent = form.false_flags_percent
    result = backtest(
        service.database,
        moderator,
        candidate,
        communities=admin.communities,
        days=form.days,
        goal=Goal(percent and percent / 100, form.reviews_a_day),
    )
    return render("policy", result=result, **shown)


def _in_force(service: AppState, admin: Caller) -> dict[str, object]:
    moderator = service.live.moderator()
    return {
        "version": moderator.policy.version,
        "broken": None if admin.communities else service.live.problem,
        "unassessed": unassessed(moderator.policy, moderator.categories),
        "file": service.live.path,
        "hidden": hidden_config(service.live.path),
        "folder": home().absolute(),
    }
