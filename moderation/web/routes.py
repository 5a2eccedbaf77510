"""The routes. Their docstrings appear on the OpenAPI page."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse

from moderation.domain.bodies import NewPost
from moderation.domain.callers import Caller
from moderation.domain.cases import CaseKind, Choice, Complaint, Decision
from moderation.domain.errors import NotFoundError
from moderation.domain.platforms import Hook
from moderation.domain.posts import Case, Post, storable
from moderation.service.complain import complain
from moderation.service.erase import erase_author
from moderation.service.look_up import look_up
from moderation.web import bodies
from moderation.web.context import AsAdmin, AsAnyone, AsModerator, AsPlatform, Service

router = APIRouter(
    responses={
        "4XX": {"model": bodies.Problem, "description": "Refused; `detail` says why"},
        503: {"model": bodies.Problem, "description": "The database cannot be reached; try again"},
    }
)


@router.post("/v1/posts", status_code=202, tags=["posts"])
async def submit_post(post: NewPost, service: Service, caller: AsPlatform) -> bodies.Accepted:
    """Store a post to be judged. Its `external_id` with another text is an edit."""
    return bodies.Accepted(id=await service.submit((caller, post.submission())))


@router.post("/v1/posts/batch", status_code=202, tags=["posts"])
def submit_posts(
    batch: bodies.NewPosts, service: Service, caller: AsPlatform
) -> bodies.AcceptedBatch:
    """Store all of the posts or none. The ids come back in their order."""
    posts = [post.submission() for post in batch.posts]
    service.count_texts(caller, posts)
    return bodies.AcceptedBatch(ids=service.intake.submit(caller, posts))


@router.get("/v1/posts/{post_id}", tags=["posts"])
def read_post(post_id: str, service: Service, caller: AsAnyone) -> Post:
    """A post with its verdict, which is null until it is judged, and its earlier texts."""
    return look_up(service.database, caller, storable(post_id), service.live.policy().strikes)


@router.post("/v1/posts/{post_id}/report", status_code=202, tags=["cases"])
def report_post(
    post_id: str, body: bodies.Report, service: Service, caller: AsPlatform
) -> bodies.Accepted:
    """File a user's report, and get the id of the case that it opens."""
    report = Complaint(kind=CaseKind.REPORT, reporter=body.reporter or "", reason=body.reason or "")
    return _file(report, post_id, service, caller)


@router.post("/v1/posts/{post_id}/appeal", status_code=202, tags=["cases"])
def appeal_post(
    post_id: str, body: bodies.Appeal, service: Service, caller: AsPlatform
) -> bodies.Accepted:
    """File the author's appeal, and get the id of the case that it opens."""
    return _file(
        Complaint(kind=CaseKind.APPEAL, reason=body.reason or ""), post_id, service, caller
    )


def _file(complaint: Complaint, post_id: str, service: Service, caller: Caller) -> bodies.Accepted:
    return bodies.Accepted(
        id=complain(service.database, caller, storable(post_id), complaint, service.settings)
    )


@router.post("/v1/check", tags=["posts"])
def check_texts(body: bodies.Texts, service: Service, caller: AsAnyone) -> bodies.Verdicts:
    """Judge texts at once, and store nothing."""
    community, channel = body.community or "", body.channel or ""
    caller.narrowed_to(community)
    service.count_texts(caller, body.texts)
    moderator = service.live.moderator()
    return bodies.Verdicts(
        verdicts=moderator.check(body.texts, community=community, channel=channel)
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
    """409 if the case is decided, another moderator holds it, or its post has been edited."""
    choice = Choice(outcome=body.decision, category=body.category, note=body.note)
    return service.review(moderator).decide_case(storable(case_id), choice, body.version)


@router.post("/v1/authors/erase", tags=["posts"])
def erase_texts(body: bodies.Erasure, service: Service, admin: AsAdmin) -> bodies.Erased:
    """Erase all that an author has written in a community. Verdicts and the audit log stay."""
    community = body.community or ""
    if not body.all_communities:
        admin.require_sight(community)
    communities = admin.communities if body.all_communities else (community,)
    return bodies.Erased(
        erased=erase_author(service.database, body.author, communities, admin.name)
    )


@router.api_route("/hooks/{rest:path}", methods=["POST", "PUT"], include_in_schema=False)
async def hook(rest: str, request: Request, service: Service) -> Response:
    """A platform's own signature stands in for a key."""
    name, _, path = rest.partition("/")
    if name not in service.connections:
        raise NotFoundError("this connection has no webhook")
    received = Hook(path=path, headers=dict(request.headers), body=await request.body())
    answer = await service.connections[name].receive(received)
    return Response(status_code=204) if answer is None else JSONResponse(answer)
