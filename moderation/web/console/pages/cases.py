"""One case's page, and what a moderator does there. The queue's filters travel in the address."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Query, Response
from pydantic import BeforeValidator, Field

from moderation.domain.bodies import Note
from moderation.domain.callers import Caller
from moderation.domain.categories import CategoryName
from moderation.domain.errors import ConflictError, ForbiddenError
from moderation.domain.review.cases import Choice, Outcome
from moderation.service.review.actions import Review
from moderation.service.review.case_details import LARGEST_WAVE, case_details
from moderation.web.console.forms import Fields, FilterForm, RowId
from moderation.web.console.render import Render, redirect
from moderation.web.console.visitors import User
from moderation.web.context import AppState, Service
from moderation.web.refusals import Refusal, refusal_of

router = APIRouter()
_Filters = Annotated[FilterForm, Query()]
_Copy = Annotated[tuple[RowId, int], BeforeValidator(lambda sent: str(sent).split(":"))]


class Act(Fields, frozen=True):
    act: Literal["approve", "remove", "skip", "escalate", "note", "undo"]
    seen: int = 0
    category: CategoryName | None = None
    note: Note = ""
    wave: list[_Copy] = Field([], max_length=LARGEST_WAVE)
    stay: bool = False  # the post was not in the queue, so no next case follows it


@router.post("/next")
def next_case(filter_form: _Filters, user: User, service: Service) -> Response:
    return _onward(service.review(user), filter_form)


@router.get("/cases/{revision}")
def case(
    revision: RowId, filter_form: _Filters, user: User, service: Service, render: Render
) -> Response:
    return _page(revision, filter_form, user, service, render)


@router.post("/cases/{revision}")
def act(
    revision: RowId,
    form: Annotated[Act, Form()],
    filter_form: _Filters,
    user: User,
    service: Service,
    render: Render,
) -> Response:
    review = service.review(user)
    try:
        match form.act:
            case "approve" | "remove":
                outcome, note = Outcome(form.act), form.note or None
                choice = Choice(outcome=outcome, category=form.category, note=note)
                review.decide(revision, form.seen, choice, dict(form.wave))
            case "skip":
                review.note(revision, form.note)
                review.skip(revision)
            case "escalate":
                review.escalate(revision, form.seen, form.note)
            case "note":
                review.note(revision, form.note)
            case "undo":
                review.undo(revision)
    except (ConflictError, ForbiddenError) as error:
        return _page(revision, filter_form, user, service, render, refusal_of(error), form.note)
    if form.stay or form.act in ("note", "undo"):
        return redirect(f"/cases/{revision}", filter_form.query())
    return _onward(review, filter_form)


def _onward(review: Review, filter_form: FilterForm) -> Response:
    revision = review.move_on(filter_form.filters())
    return redirect(f"/cases/{revision}" if revision else "/", filter_form.query())


def _page(
    revision: int,
    filter_form: FilterForm,
    user: Caller,
    service: AppState,
    render: Render,
    refusal: Refusal | None = None,
    note: str = "",
) -> Response:
    moderator = service.live.moderator()
    details = case_details(service.database, user, revision, moderator.policy)
    return render(
        "case",
        refusal,
        **vars(details),
        levels=moderator.resolved(details.post.community, details.post.channel).levels,
        query=filter_form.query(),
        undoable=service.review(user).undoable(),
        typed=note,
    )
