"""What several of the console's forms and addresses carry."""

from typing import Annotated, Any

from pydantic import BaseModel, Field, model_validator

from moderation.domain.bodies import Name
from moderation.domain.review.cases import CaseKind
from moderation.domain.review.listings import Filters
from moderation.domain.verdicts import Action

RowId = Annotated[int, Field(ge=1, lt=2**63)]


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
