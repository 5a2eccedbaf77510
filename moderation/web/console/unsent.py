"""A form that could not be acted on, kept in the page so that it can be sent again as it was."""

from typing import Annotated, Self
from urllib.parse import parse_qsl, urlencode

from fastapi import Request
from pydantic import BaseModel, Field

from moderation.web.console.addresses import HOME, asked_for

OwnAddress = Annotated[str, Field(pattern=f"^{HOME}/")]


class Unsent(BaseModel, frozen=True):
    to: OwnAddress
    body: str

    @classmethod
    def of(cls, request: Request) -> Self | None:
        """A password is never written into a page."""
        form = getattr(request.state, "form", None)
        if form is None or any("password" in name for name in form):
            return None
        fields = [(name, str(value)) for name, value in form.multi_items() if name != "token"]
        return cls(to=asked_for(request), body=urlencode(fields))

    def fields(self) -> list[tuple[str, str]]:
        return parse_qsl(self.body, keep_blank_values=True)
