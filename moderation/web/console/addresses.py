"""The console's address as the browser knows it, which a proxy may have changed on the way."""

from collections.abc import Mapping
from urllib.parse import urlencode, urlsplit

from fastapi import Request, Response
from fastapi.responses import RedirectResponse

from moderation.domain.errors import ForbiddenError
from moderation.domain.messages import Message
from moderation.settings import Settings

HOME = "/console"
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def link(path: str, query: Mapping[str, object] | None = None, **more: object) -> str:
    given = {name: value for name, value in {**(query or {}), **more}.items() if value}
    return f"{HOME}{path}?{urlencode(given)}".removesuffix("?")


def redirect(path: str, query: Mapping[str, object] | None = None, **more: object) -> Response:
    return RedirectResponse(link(path, query, **more), 303)


def invitation_link(address: str, token: str) -> str:
    return address + link(f"/join/{token}")


def asked_for(request: Request) -> str:
    return f"{request.url.path}?{request.url.query}".removesuffix("?")


def came_from(request: Request) -> str:
    """The page of ours that sent a form."""
    _, found, rest = request.headers.get("referer", "").partition(f"{HOME}/")
    return found + rest if found else f"{HOME}/"


def public_address(request: Request, settings: Settings) -> str:
    """For a link that someone else will open."""
    return settings.address("") if _is_given(settings) else _origin(request)


def allows_plain_http(settings: Settings) -> bool:
    url = settings.public_url
    return _is_given(settings) and url.scheme == "http" and not _is_local(str(url))


def require_private_line(request: Request, settings: Settings) -> None:
    """A session over plain HTTP can be read on the way, so it takes the operator's word."""
    # Behind a proxy that rewrites the Host, a request with a hidden origin only looks local.
    local = request.headers.get("origin") != "null" and _is_local(_origin(request))
    if not (_is_https(request) or local or allows_plain_http(settings)):
        raise ForbiddenError(
            Message(
                "signing in needs HTTPS. To allow plain HTTP on a network that you trust, set "
                "`public_url` to the console's http:// address and restart the service"
            )
        )


def set_cookie(
    request: Request, response: Response, name: str, value: str, seconds: int | None = None
) -> None:
    response.set_cookie(name, value, seconds, path=HOME, secure=_is_https(request), httponly=True)


def _is_given(settings: Settings) -> bool:
    return "public_url" in settings.model_fields_set


def _origin(request: Request) -> str:
    """A browser names it with each form, unless a proxy's `Referrer-Policy` makes that "null"."""
    origin = request.headers.get("origin", "null")
    scheme = "https" if _is_https(request) else "http"
    return f"{scheme}://{request.url.netloc}" if origin == "null" else origin


def _is_https(request: Request) -> bool:
    origin = request.headers.get("origin")
    if origin not in (None, "null"):
        return str(origin).startswith("https:")
    # Beyond this machine, a browser sends its `Sec-Fetch` headers only over HTTPS.
    hidden = origin == "null" or not _is_local(str(request.url))
    return request.url.scheme == "https" or (hidden and "sec-fetch-site" in request.headers)


def _is_local(address: str) -> bool:
    try:
        return urlsplit(address).hostname in _LOOPBACK
    except ValueError:
        return False
