"""OpenAI's moderation endpoint, for programs that already call it."""

import secrets
from typing import Any, Literal

from fastapi import APIRouter
from pydantic import BaseModel

from moderation.detect.decide import ThresholdTable
from moderation.domain.bodies import Text
from moderation.domain.errors import InputError
from moderation.domain.posts import MAX_BATCH_POSTS
from moderation.domain.verdicts import Category, Verdict
from moderation.web.context import AsAnyone, Service
from moderation.web.refusals import Refusal

PATH = "/v1/moderations"
router = APIRouter(tags=["compatible"])
# Each of its categories, with those of ours that must all hold. We do not assess the empty ones.
_CATEGORIES: dict[str, tuple[Category, ...]] = {
    "harassment": (Category.ABUSE,),
    "harassment/threatening": (Category.THREAT,),
    "hate": (Category.HATE,),
    "hate/threatening": (Category.HATE, Category.THREAT),
    "sexual": (Category.SEXUAL,),
    "violence": (Category.THREAT,),
    "illicit": (),
    "illicit/violent": (),
    "self-harm": (),
    "self-harm/instructions": (),
    "self-harm/intent": (),
    "sexual/minors": (),
    "violence/graphic": (),
    **{own: (own,) for own in (Category.PROFANITY, Category.SPAM, Category.GAMBLING)},
}


class Part(BaseModel):
    type: Literal["text", "image_url"]
    text: Text = ""


class Moderations(BaseModel):
    input: Text | list[Text] | list[Part]

    def texts(self) -> list[str]:
        """Typed parts are one input, and get one result."""
        given = [self.input] if isinstance(self.input, str) else self.input
        if len(given) > MAX_BATCH_POSTS:
            raise InputError(f"input: a list may have at most {MAX_BATCH_POSTS} items")
        parts = [part for part in given if isinstance(part, Part)]
        if any(part.type != "text" for part in parts):
            raise InputError("input: images are not assessed; send only the text")
        return ["\n".join(part.text for part in parts)] if parts else list(map(str, given))


@router.post(PATH)
def moderate(body: Moderations, service: Service, caller: AsAnyone) -> dict[str, Any]:
    """In OpenAI's shape. A category that is not assessed has no applied input types."""
    moderator, community = service.live.moderator(), caller.only_community
    texts = body.texts()
    service.count_texts(caller, texts)
    verdicts = moderator.check(texts, community=community)
    bars = ThresholdTable(moderator.policy.rules_at(community, ""))
    return {
        "id": f"modr-{secrets.token_hex(16)}",
        "model": f"moderation-{moderator.model_version}",
        "results": [_result(verdict, bars) for verdict in verdicts],
    }


def _result(verdict: Verdict, bars: ThresholdTable) -> dict[str, Any]:
    reached = {category for category, action in bars.actions(verdict).items() if action != "allow"}
    return {
        "flagged": verdict.flagged,
        "categories": {name: bool(own) and reached >= {*own} for name, own in _CATEGORIES.items()},
        "category_scores": {
            name: min((verdict.scores[each] for each in own), default=0.0)
            for name, own in _CATEGORIES.items()
        },
        "category_applied_input_types": {
            name: ["text"] if own else [] for name, own in _CATEGORIES.items()
        },
    }


def error_body(refusal: Refusal) -> dict[str, Any]:
    kind = "server_error" if refusal.status >= 500 else "invalid_request_error"
    code = "invalid_api_key" if refusal.status == 401 else None
    return {"error": {"message": refusal.detail, "type": kind, "param": None, "code": code}}
