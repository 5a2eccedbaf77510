"""OpenAI's moderation endpoint, for programs that already call it."""

import secrets
from typing import Annotated, Any, Literal, Self

from fastapi import APIRouter
from pydantic import (
    BaseModel,
    Discriminator,
    Field,
    Tag,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from moderation.domain.attachments import Attachment, within_limit
from moderation.domain.bodies import Encoded, Text
from moderation.domain.categories import Categories
from moderation.domain.errors import InputError
from moderation.domain.posts import MAX_BATCH_POSTS
from moderation.domain.reasons import Code
from moderation.domain.verdicts import Verdict
from moderation.web.context import AsAnyone, Service
from moderation.web.judging import Judging
from moderation.web.refusals import Refusal

PATH = "/v1/moderations"
router = APIRouter(tags=["compatible"])
_ENCODED: TypeAdapter[Attachment] = TypeAdapter(Encoded)
# Each of its categories, with those of ours that must all hold.
_THEIRS: dict[str, set[str]] = {
    "harassment": {"abuse"},
    "harassment/threatening": {"threat"},
    "hate": {"hate"},
    "hate/threatening": {"hate", "threat"},
    "sexual": {"sexual"},
    "violence": {"threat"},
    "self-harm": {"self_harm"},
    "self-harm/intent": {"self_harm"},
    "self-harm/instructions": set(),
    "illicit": set(),
    "illicit/violent": set(),
    "sexual/minors": set(),
    "violence/graphic": set(),
}


class Image(BaseModel):
    url: str


class Part(BaseModel):
    type: Literal["text", "image_url"]
    text: Text = ""
    image_url: Image | None = None

    @model_validator(mode="after")
    def _has_its_text(self) -> Self:
        if self.type == "text" and "text" not in self.model_fields_set:
            raise ValueError("a part of the type `text` needs a `text`")
        return self

    def picture(self) -> Attachment:
        if not (self.image_url and self.image_url.url.startswith("data:")):
            raise InputError("input: an image's address is never fetched; send it as a data: URL")
        try:
            return _ENCODED.validate_python(self.image_url.url)
        except ValidationError:
            raise InputError("input: an image should be data:TYPE;base64,DATA") from None


def _form_of(given: object) -> str:
    """So that an error names only what is wrong with that form."""
    if not isinstance(given, list):
        return "text"
    return "parts" if given and isinstance(given[0], dict) else "texts"


class Moderations(BaseModel):
    input: Annotated[
        Annotated[Text, Tag("text")]
        | Annotated[list[Text], Field(max_length=MAX_BATCH_POSTS), Tag("texts")]
        | Annotated[list[Part], Field(max_length=MAX_BATCH_POSTS), Tag("parts")],
        Discriminator(_form_of),
    ]

    def texts(self) -> list[str]:
        """Typed parts are one input, and get one result."""
        given = [self.input] if isinstance(self.input, str) else self.input
        parts = [part for part in given if isinstance(part, Part)]
        texts = [part.text for part in parts if part.type == "text"]
        return ["\n".join(texts)] if parts else list(map(str, given))

    def pictures(self) -> tuple[Attachment, ...]:
        parts = [] if isinstance(self.input, str) else self.input
        images = [part for part in parts if isinstance(part, Part) and part.type == "image_url"]
        return within_limit([part.picture() for part in images])


@router.post(PATH)
async def moderate(
    body: Moderations, service: Service, caller: AsAnyone, judge: Judging
) -> dict[str, Any]:
    """In OpenAI's shape. A category that is not assessed has no applied input types."""
    texts = body.texts()
    service.count_texts(caller, texts)
    moderator, verdicts = await judge(caller, texts, body.pictures())
    mapping = _mapping(moderator.categories)
    # Its shape has no place for a reason, and zeros would pass for a clean result.
    for reason in (r for each in verdicts if not each.flagged for r in each.reason_codes):
        if reason.code is Code.UNREAD_PICTURE:
            raise InputError(f"input: {reason.message}")
    return {
        "id": f"modr-{secrets.token_hex(16)}",
        "model": f"moderation-{moderator.model_version}",
        "results": [_result(verdict, mapping) for verdict in verdicts],
    }


def _mapping(assessed: Categories) -> dict[str, set[str]]:
    """Empty where the model cannot tell. Ours that it has no word for keep their names."""
    mapped = set().union(*_THEIRS.values())
    theirs = {name: own if own <= assessed.keys() else set() for name, own in _THEIRS.items()}
    return theirs | {name: {name} for name in assessed if name not in mapped}


def _result(verdict: Verdict, mapping: dict[str, set[str]]) -> dict[str, Any]:
    reached = {r.values["category"] for r in verdict.reason_codes if r.code is Code.THRESHOLD}
    return {
        "flagged": verdict.flagged,
        "categories": {name: bool(own) and own <= reached for name, own in mapping.items()},
        # Its clients need a number for every key, and take no input type to mean "not assessed".
        "category_scores": {
            name: min((verdict.scores[each] for each in own), default=0.0)
            for name, own in mapping.items()
        },
        # Never "image": the text in a picture is judged, but not what it shows.
        "category_applied_input_types": {
            name: ["text"] if own else [] for name, own in mapping.items()
        },
    }


def error_body(refusal: Refusal) -> dict[str, Any]:
    kind = "server_error" if refusal.status >= 500 else "invalid_request_error"
    code = "invalid_api_key" if refusal.status == 401 else None
    return {"error": {"message": refusal.detail, "type": kind, "param": None, "code": code}}
