"""What several of the console's forms and addresses carry."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import HTTPException, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, Field, model_validator

from moderation.domain.bodies import Name
from moderation.domain.review.cases import CaseKind
from moderation.domain.review.listings import Filters
from moderation.domain.verdicts import Action
from moderation.web.admission import MAX_REQUEST_BYTES

RowId = Annotated[int, Field(ge=1, lt=2**63)]
_MOST_FIELDS = 15_000  # a rule has 14
_MOST_NAMES = 100  # older releases of FastAPI go through all the fields for each name


class LongFormRoute(APIRoute):
    """Left to itself, the framework reads at most 1,000 fields, of 1 MB each."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def read_and_handle(request: Request) -> Response:
            if request.headers.get("content-type") == "application/x-www-form-urlencoded":
                form = await request.form(max_fields=_MOST_FIELDS, max_part_size=MAX_REQUEST_BYTES)
                if len(form) > _MOST_NAMES:
                    raise HTTPException(400)
            return await handle(request)

        return read_and_handle


class Fields(BaseModel, frozen=True):
    @model_validator(mode="before")
    @classmethod
    def _as_typed(cls, sent: dict[str, Any]) -> dict[str, Any]:
        """A browser sends the fields left empty too, and each line break as two characters."""
        return {
            name: value.replace("\r\n", "\n") if isinstance(value, str) else value
            for name, value in sent.items()
            if value != ""
        }


class FilterForm(Fields, frozen=True):
    community: Name | None = None
    author: Name | None = None
    search: Name | None = None
    category: Name | None = None
    action: Action | None = None
    kind: CaseKind | None = None
    escalated: bool = False
    before: RowId | None = None
    none_free: bool = False  # the moderator asked for a case, and there was none to give

    def query(self) -> dict[str, Any]:
        given = self.model_dump(exclude={"before", "none_free"})
        return given | {"search": (self.search or "").strip() or None}

    def filters(self) -> Filters:
        return Filters(**self.query())
