"""Edit the policy in a form or as TOML, backtest it, save it, and return to an earlier one."""

from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Form, Query, Response
from pydantic import Field

from moderation.detect.resolved import unassessed
from moderation.domain.bodies import Name
from moderation.domain.callers import Caller
from moderation.domain.errors import ConfigError, ConflictError, ForbiddenError
from moderation.domain.policy import BACKTEST_DAYS, MOST_DAYS, Policy
from moderation.domain.rules.built_in import BUILT_IN
from moderation.domain.saved_policy import Source
from moderation.service.policy.backtest import Backtest, backtest
from moderation.service.policy.edit import PolicyEditor, values_in
from moderation.service.policy.suggest import Goal
from moderation.service.policy.toml import rewritten
from moderation.settings import hidden_config, home
from moderation.web.console.addresses import redirect
from moderation.web.console.forms import Fields, LongFormRoute
from moderation.web.console.policy_form import PlaceForm, table_at
from moderation.web.console.render import Render
from moderation.web.console.visitors import Admin, AdminOfAll
from moderation.web.context import AppState, Service
from moderation.web.refusals import Refusal, refusal_of

router = APIRouter(route_class=LongFormRoute)
Number = Annotated[int, Field(ge=1, lt=2**31)]


class Opening(Fields, frozen=True):
    community: Name = ""
    channel: Name = ""
    number: Number | None = None  # of an earlier policy to start from
    saved: bool = False


class Draft(PlaceForm, frozen=True):
    text: str = ""
    base: Name | None = None
    save: bool = False  # or else it is only tried
    from_form: bool = False  # its fields then change `text`
    community: Name = ""
    channel: Name = ""
    days: int = Field(BACKTEST_DAYS, ge=1, le=MOST_DAYS)
    false_flags_percent: float | None = Field(None, ge=0, le=100)
    reviews_a_day: float | None = Field(None, ge=0)


class Restoring(Fields, frozen=True):
    number: Number
    base: Name | None = None


@router.get("/policy")
def policy(
    asked: Annotated[Opening, Query()], admin: Admin, service: Service, render: Render
) -> Response:
    editor, saved = PolicyEditor(service.database, service.live, admin), service.live.saved()
    community = asked.community or (admin.communities or ("",))[0]
    draft = Draft(
        text=editor.text(editor.earlier(asked.number) if asked.number else saved),
        base=saved.policy.version,
        community=community,
        channel=asked.channel if community else "",
    )
    return _page(render, service, admin, draft, just_saved=asked.saved)


@router.post("/policy")
def change_policy(
    draft: Annotated[Draft, Form()], admin: Admin, service: Service, render: Render
) -> Response:
    editor = PolicyEditor(service.database, service.live, admin)
    moderator = service.live.moderator()
    try:
        values = values_in(draft.text)
        if draft.from_form and table_at(draft.text, draft.community, draft.channel):
            values, problems = draft.applied_to(values, draft.community, draft.channel)
            draft = draft.model_copy(update={"text": rewritten(draft.text, values)})
            if problems:
                raise ConfigError(problems[0])
        if draft.save:
            editor.save(values, draft.text, draft.base, Source.CONSOLE)
            return redirect("/policy", community=draft.community, channel=draft.channel, saved=1)
        candidate = editor.candidate(values, moderator.policy)
    except (ConfigError, ConflictError, ForbiddenError) as error:
        return _page(render, service, admin, draft, refusal_of(error))
    percent = draft.false_flags_percent
    result = backtest(
        service.database,
        moderator,
        candidate,
        communities=admin.communities,
        days=draft.days,
        goal=Goal(percent and percent / 100, draft.reviews_a_day),
    )
    return _page(render, service, admin, draft, result=result)


@router.post("/policy/restore")
def restore(form: Annotated[Restoring, Form()], admin: AdminOfAll, service: Service) -> Response:
    PolicyEditor(service.database, service.live, admin).roll_back(form.number, form.base)
    return redirect("/policy", saved=1)


def _page(
    render: Callable[..., Response],
    service: AppState,
    admin: Caller,
    draft: Draft,
    refusal: Refusal | None = None,
    *,
    result: Backtest | None = None,
    just_saved: bool = False,
) -> Response:
    live, is_of_all = service.live, admin.communities is None
    saved, moderator = live.saved(), live.moderator()
    admin.narrowed_to(draft.community)
    if draft.community:
        inherited = moderator.resolved(draft.community if draft.channel else "")
    else:
        inherited = moderator.under(Policy()).resolved()
    suggested = None
    if result and result.suggestion and is_of_all:
        suggested = rewritten(draft.text, values_in(draft.text) | result.suggestion.values())
    return render(
        "policy",
        refusal,
        form=draft,
        table=table_at(draft.text, draft.community, draft.channel),
        levels=inherited.levels,
        built_in=list(BUILT_IN),
        result=result,
        suggested=suggested,
        just_saved=just_saved,
        saved=saved,
        history=PolicyEditor(service.database, live, admin).history() if is_of_all else [],
        broken=live.problem if is_of_all else None,
        file_differs=live.in_file and live.in_file.version != saved.policy.version,
        unassessed=unassessed(moderator.policy, moderator.categories),
        file=live.file.path,
        hidden=hidden_config(live.file.path),
        folder=home().absolute(),
    )
