"""How one browser wants the console shown. A cookie keeps it."""

from typing import Literal, Self

from fastapi import Request
from pydantic import BaseModel

PREFERENCES_COOKIE = "moderation_preferences"


class Preferences(BaseModel, frozen=True):
    language: Literal["en", "zh"]
    blur: bool = False
    no_keys: bool = False  # single-letter shortcuts get in the way of speech input

    @classmethod
    def of(cls, request: Request) -> Self:
        saved = request.cookies.get(PREFERENCES_COOKIE) or request.headers.get(
            "accept-language", ""
        )
        return cls(
            language="zh" if saved.startswith("zh") else "en",
            blur=".blur" in saved,
            no_keys=".no_keys" in saved,
        )

    def as_cookie(self) -> str:
        return ".".join([self.language, *(name for name, value in self if value is True)])
