"""The routes. Their docstrings appear on the OpenAPI page."""

from fastapi import APIRouter, Response

from moderation.domain.cases import Decision
from moderation.domain.posts import Case, Post, storable
from moderation.service import review
from moderation.service.look_up import look_up
from moderation.service.submit import submit
from moderation.web import bodies
from moderation.web.context import AsAnyone, AsModerator, AsPlatform, Service

router = APIRouter(
    responses={
        "4XX": {"model": bodies.Problem, "description": "Refused; `detail` says why"},
        503: {"model": bodies.Problem, "description": "The database cannot be reached; try again"},
    }
)


@router.post("/v1/posts", status_code=202, tags=["posts"])
def submit_post(post: bodies.NewPost, service: Service, _: AsPlatform) -> bodies.Accepted:
    """Store a post to be judged. Its `external_id` with another text is an edit."""
    [post_id] = submit(service.database, [post.submission()], service.wake)
    return bodies.Accepted(id=post_id)


@router.post("/v1/posts/batch", status_code=202, tags=["posts"])
def submit_posts(batch: bodies.NewPosts, service: Service, _: AsPlatform) -> bodies.AcceptedBatch:
    """Store all of the posts or none. The ids come back in their order."""
    posts = [post.submission() for post in batch.posts]
    return bodies.AcceptedBatch(ids=submit(service.database, posts, service.wake))


@router.get("/v1/posts/{post_id}", tags=["posts"])
def read_post(post_id: str, service: Service, _: AsAnyone) -> Post:
    """A post with its verdict, which is null until it is judged, and its earlier texts."""
    return look_up(service.database, storable(post_id))


@router.post("/v1/check", tags=["posts"])
def check_texts(body: bodies.Texts, service: Service, _: AsAnyone) -> bodies.Verdicts:
    """Judge texts at once, and store nothing."""
    return bodies.Verdicts(verdicts=service.moderator.check(body.texts))


@router.post(
    "/v1/cases/claim",
    tags=["cases"],
    response_model=Case,
    responses={204: {"description": "No case is waiting"}},
)
def claim_case(service: Service, moderator: AsModerator) -> Case | Response:
    """Take the open case with the highest score. It is yours until `claimed_until`."""
    case = review.claim(service.database, moderator, service.settings.review)
    return case or Response(status_code=204)


@router.post("/v1/cases/{case_id}/decision", tags=["cases"])
def decide_case(
    case_id: str, body: bodies.NewDecision, service: Service, moderator: AsModerator
) -> Decision:
    """409 if the case is decided, another moderator holds it, or its post has been edited."""
    return review.decide(service.database, moderator, storable(case_id), body.decision, body.note)


@router.get("/healthz", tags=["service"])
async def health() -> bodies.Health:
    """Whether the process is up. It needs no key."""
    return bodies.Health(status="ok")
