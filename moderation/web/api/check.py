"""Judge at once, and store nothing."""

from fastapi import APIRouter

from moderation.service.judge.steps import judge_at_once
from moderation.web.api import bodies
from moderation.web.context import AsAnyone, Service

router = APIRouter(responses=bodies.REFUSALS)


@router.post("/v1/check", tags=["posts"])
def check_texts(body: bodies.Texts, service: Service, caller: AsAnyone) -> bodies.Verdicts:
    """The verdicts that these texts would get as posts. Nothing is stored."""
    service.count_texts(caller, body.texts)
    place = body.model_dump(exclude={"texts"})
    verdicts = judge_at_once(
        service.database, service.live.moderator(), caller, body.texts, **place
    )
    return bodies.Verdicts(verdicts=verdicts)
