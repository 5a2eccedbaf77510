"""Check that a request came from the platform."""

import hmac

from pydantic import SecretStr

from moderation.domain.errors import ForbiddenError


def require_secret(sent: str | None, expected: str) -> None:
    if not hmac.compare_digest((sent or "").encode(), expected.encode()):
        raise ForbiddenError("the signature is wrong")


def require_signature(sent: str | None, secret: SecretStr, body: bytes, digest: str) -> None:
    """In the common form `sha256=HEX`, an HMAC of the body."""
    signed = hmac.new(secret.get_secret_value().encode(), body, digest).hexdigest()
    require_secret(sent, f"{digest}={signed}")
