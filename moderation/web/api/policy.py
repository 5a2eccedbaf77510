"""Read, try, change and roll back the policy in force."""

from datetime import datetime
from typing import Annotated, Any, Self

from fastapi import APIRouter, Depends, Path
from pydantic import BaseModel, Field, model_validator

from moderation.domain.bodies import Name
from moderation.domain.policy import BACKTEST_DAYS, MOST_DAYS
from moderation.domain.saved_policy import SavedPolicy, Saving, Source
from moderation.service.policy.backtest import Backtest, backtest
from moderation.service.policy.edit import PolicyEditor, values_in
from moderation.service.policy.suggest import Goal
from moderation.web.api import bodies
from moderation.web.context import AsAdmin, Service

router = APIRouter(responses=bodies.REFUSALS, tags=["policy"])


class InForce(BaseModel, frozen=True):
    policy: dict[str, Any]  # the values of `[policy]`, without the defaults
    version: str
    source: Source | None
    saved_by: str
    saved_at: datetime | None


class Candidate(BaseModel, frozen=True):
    """Other keys are passed over, so that what was read can be changed and sent back."""

    policy: dict[str, Any] | None = None
    toml: str | None = None

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if (self.policy is None) == (self.toml is None):
            raise ValueError("give either policy or toml")
        return self

    def values(self) -> dict[str, Any]:
        return values_in(self.toml) if self.toml is not None else self.policy or {}


class Change(Candidate, frozen=True):
    version: Name | None = None


class Trial(Candidate, frozen=True):
    days: int = Field(BACKTEST_DAYS, ge=1, le=MOST_DAYS)
    false_flags: float | None = Field(None, ge=0, le=1)
    reviews_a_day: float | None = Field(None, ge=0, allow_inf_nan=False)


async def _editor(service: Service, admin: AsAdmin) -> PolicyEditor:
    return PolicyEditor(service.database, service.live, admin)


Editor = Annotated[PolicyEditor, Depends(_editor)]


@router.get("/v1/policy")
def get_policy(service: Service, editor: Editor) -> InForce:
    """The policy in force, and where it came from."""
    return _shown(service.live.saved(), editor)


@router.put("/v1/policy")
def put_policy(body: Change, editor: Editor) -> InForce:
    """Replace the whole policy. With `version`, 409 if that one is no longer in force."""
    return _shown(editor.save(body.values(), body.toml, body.version, Source.API), editor)


@router.post("/v1/policy/backtest")
def try_policy(body: Trial, service: Service, admin: AsAdmin, editor: Editor) -> Backtest:
    """What a candidate would have done to the stored posts. It changes nothing."""
    moderator = service.live.moderator()
    return backtest(
        service.database,
        moderator,
        editor.candidate(body.values(), moderator.policy),
        communities=admin.communities,
        days=body.days,
        goal=Goal(body.false_flags, body.reviews_a_day),
    )


@router.get("/v1/policy/history")
def policy_history(editor: Editor) -> list[Saving]:
    """The latest policies, the one in force first."""
    return editor.history()


@router.post("/v1/policy/history/{number}/restore")
def restore_policy(number: Annotated[int, Path(ge=1, lt=2**31)], editor: Editor) -> InForce:
    """Put an earlier policy in force again."""
    return _shown(editor.roll_back(number, None), editor)


def _shown(saved: SavedPolicy, editor: PolicyEditor) -> InForce:
    return InForce(
        policy=editor.values(saved.policy),
        version=saved.policy.version,
        source=saved.source,
        saved_by=saved.saved_by,
        saved_at=saved.saved_at,
    )
