"""Self-hosted content moderation for Chinese and English that sees through disguises."""

import os
from enum import StrEnum
from typing import TYPE_CHECKING

from moderation.domain.errors import ModerationError
from moderation.domain.verdicts import Action, Verdict

if TYPE_CHECKING:
    from moderation.detect.moderator import Moderator

    Category: type[StrEnum]  # those of the shipped model

__all__ = ["Action", "Category", "ModerationError", "Moderator", "Verdict"]

# ONNX Runtime reports usage to its maker unless this is set before it is first imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def __getattr__(name: str) -> object:
    # Commands that judge nothing should not wait for the inference libraries.
    if name == "Moderator":
        from moderation.detect.moderator import Moderator

        return Moderator
    if name == "Category":
        from moderation.detect.bundle.folder import shipped_categories

        members = [each.upper() for each in shipped_categories()]
        return globals().setdefault(name, StrEnum(name, members))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
