"""Self-hosted content moderation for Chinese and English that sees through disguises."""

import os
from typing import TYPE_CHECKING

from moderation.domain.errors import ModerationError
from moderation.domain.verdicts import Action, Category, Verdict

if TYPE_CHECKING:
    from moderation.detect.moderator import Moderator

__all__ = ["Action", "Category", "ModerationError", "Moderator", "Verdict"]

# ONNX Runtime reports usage to its maker unless this is set before it is first imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def __getattr__(name: str) -> object:
    # Commands that judge nothing should not wait for the inference libraries.
    if name == "Moderator":
        from moderation.detect.moderator import Moderator

        return Moderator
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
