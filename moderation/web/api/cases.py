"""Reports, appeals, claims and decisions."""

from fastapi import APIRouter, Response

from moderation.domain.callers import Caller
from moderation.domain.posts import Case, storable
from moderation.domain.review.cases import CaseKind, Choice, Complaint, Decision
from moderation.service.review.complaints import complain
from moderation.web.api import bodies
from moderation.web.context import AsModerator, AsPlatform, Service

router = APIRouter(responses=bodies.REFUSALS)


@router.post("/v1/posts/{post_id}/report", status_code=202, tags=["cases"])
def report_post(
    post_id: str, body: bodies.NewReport, service: Service, caller: AsPlatform
) -> bodies.Accepted:
    """File a user's report, and get the id of the case that it opens."""
    report = Complaint(kind=CaseKind.REPORT, reporter=body.reporter or "", reason=body.reason or "")
    return _file(report, post_id, service, caller)


@router.post("/v1/posts/{post_id}/appeal", status_code=202, tags=["cases"])
def appeal_post(
    post_id: str, body: bodies.NewAppeal, service: Service, caller: AsPlatform
) -> bodies.Accepted:
    """File the author's appeal, and get the id of the case that it opens."""
    return _file(
        Complaint(kind=CaseKind.APPEAL, reason=body.reason or ""), post_id, service, caller
    )


def _file(complaint: Complaint, post_id: str, service: Service, caller: Caller) -> bodies.Accepted:
    return bodies.Accepted(
        id=complain(service.database, caller, storable(post_id), complaint, service.settings)
    )


@router.post(
    "/v1/cases/claim",
    tags=["cases"],
    response_model=Case,
    responses={204: {"description": "No case is waiting"}},
)
def claim_case(service: Service, moderator: AsModerator) -> Case | Response:
    """Take the open case that is due first. It is yours until `claimed_until`."""
    return service.review(moderator).claim() or Response(status_code=204)


@router.post("/v1/cases/{case_id}/decision", tags=["cases"])
def decide_case(
    case_id: str, body: bodies.NewDecision, service: Service, moderator: AsModerator
) -> Decision:
    """409 if the case is decided or held by another, or has changed since it was claimed."""
    choice = Choice(outcome=body.decision, category=body.category, note=body.note)
    return service.review(moderator).decide_case(storable(case_id), choice, body.version)
