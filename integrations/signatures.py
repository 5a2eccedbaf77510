"""Check that a request came from the platform."""

import hmac

from moderation.domain.errors import ForbiddenError


def require_secret(sent: str | None, expected: str) -> None:
    if not hmac.compare_digest((sent or "").encode(), expected.encode()):
        raise ForbiddenError("the signature is wrong")
