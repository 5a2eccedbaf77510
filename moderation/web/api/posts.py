"""Send, read and erase posts."""

from fastapi import APIRouter

from moderation.domain.bodies import NewPost
from moderation.domain.posts import Post, storable
from moderation.service.erase import erase_author
from moderation.service.look_up import look_up
from moderation.web.api import bodies
from moderation.web.context import AsAdmin, AsAnyone, AsPlatform, Service

router = APIRouter(responses=bodies.REFUSALS)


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
