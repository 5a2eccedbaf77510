"""Gather a message's text from wherever its platform has put it."""

import hmac
from collections.abc import Container, Iterable, Iterator
from typing import Any

from moderation.domain.errors import ForbiddenError

_DEEPEST = 40  # a sender can choose the shape of a Matrix event


def texts_in(
    value: Any, keys: Container[str], skipped: Container[str] = (), depth: int = _DEEPEST
) -> Iterator[str]:
    """Every text under one of `keys`, however deep: new kinds of message reuse the old names."""
    if depth and isinstance(value, list):
        for item in value:
            yield from texts_in(item, keys, skipped, depth - 1)
    elif depth and isinstance(value, dict):
        for key, item in value.items():
            if key not in skipped:
                if key in keys:
                    yield _inline(item, depth)
                yield from texts_in(item, keys, skipped, depth - 1)


def one_text(texts: Iterable[str]) -> str:
    """Platforms repeat a text in several forms, and parts of it again."""
    whole = ""
    for text in map(str.strip, texts):
        if text not in whole:
            whole += f"\n{text}" if whole else text
    return whole


def require_secret(sent: str | None, expected: str) -> None:
    if not hmac.compare_digest((sent or "").encode(), expected.encode()):
        raise ForbiddenError("the signature is wrong")


def _inline(value: Any, depth: int) -> str:
    """Styled pieces read as one word where nothing parts them."""
    if depth and isinstance(value, list):
        return "".join(_inline(item, depth - 1) for item in value)
    if depth and isinstance(value, dict):
        return _inline(value.get("text"), depth - 1)
    return value if isinstance(value, str) else ""
