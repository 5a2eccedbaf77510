"""Find out who calls before reading a body, and hold each caller to its share."""

import asyncio
import inspect
import re
from collections.abc import AsyncIterator, Hashable
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from fastapi import Depends, HTTPException, Request
from fastapi.requests import HTTPConnection
from fastapi.security.utils import get_authorization_scheme_param
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.types import Message as AsgiMessage

from moderation.domain.callers import Caller
from moderation.domain.errors import ForbiddenError, ModerationError
from moderation.domain.messages import Message
from moderation.web.shares import MOST_BYTES, Holding, Pool

MAX_REQUEST_BYTES = 8 * 1024 * 1024
MAX_PICTURES_REQUEST_BYTES = 15 * 1024 * 1024  # the largest picture, in base64, and a text
_TAKING_PICTURES = ("/v1/posts", "/v1/posts/batch", "/v1/check", "/v1/moderations")
_PICTURES = re.compile(rb'"attachments"\s*+:\s*+\[\s*+\{|"image_url"\s*+:')
# Parsing takes memory and time by the value, and 8 MB can hold four million.
MAX_REQUEST_VALUES = 50_000
# Before sign-in it holds a random value that only ties a form to the browser.
SESSION_COOKIE = "moderation_session"
_NEEDING_A_KEY = ("/v1", "/metrics")
_HOOKS = "/hooks/"
_BODY_SECONDS = 10  # and a second more for each of these:
_BYTES_A_SECOND = 64 * 1024
_BUFFERED_BYTES = 64 * 1024  # of an answer, beyond which the server waits for the client
_INERT = bytes(set(range(256)) - set(b',[{"'))
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)


@dataclass(kw_only=True)
class Admission:
    """One request's. A refusal waits here for its route, which knows how to word it."""

    connection: Request
    keys: dict[str, Caller] = field(default_factory=dict)  # the valid ones that it offers
    holding: Holding | None = None
    has_pictures: bool = False
    refusal: Exception | None = None

    def require_admitted(self) -> None:
        if self.refusal:
            raise self.refusal

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """To use one of the framework's threads."""
        assert self.holding, "a request that is admitted has one"
        async with self.holding.turn(with_pictures=self.has_pictures):
            await self.stop_if_abandoned()
            yield

    async def stop_if_abandoned(self) -> None:
        if await self.connection.is_disconnected():
            raise HTTPException(408, "the client has left")


def admission_of(request: HTTPConnection) -> Admission:
    admission: Admission = request.scope["state"]["admission"]
    return admission


async def _take_turn(request: Request) -> AsyncIterator[None]:
    admission = admission_of(request)
    admission.require_admitted()
    if inspect.iscoroutinefunction(request.scope["endpoint"]):
        yield  # it takes no thread
        return
    async with admission.turn():
        yield


IN_TURN = Depends(_take_turn, scope="function")  # the first dependency of a route


class _Terms(NamedTuple):
    pool: Pool
    caller: Hashable
    most_bytes: int = MAX_REQUEST_BYTES  # with 0 the body is not read, and the route refuses
    refusal: Exception | None = None


class Admitting:
    """The middleware. A request with no valid key, or over a limit, goes on with an empty body."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        # Together they leave free some of the 40 threads that the framework has.
        self._known = Pool(most_bytes=4 * MOST_BYTES, threads=16)
        self._strangers = Pool(most_bytes=2 * MOST_BYTES, threads=8)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        request, unread = Request(scope, receive), [b""]
        admission = request.state.admission = Admission(connection=request)

        async def replay() -> AsgiMessage:
            return {"type": "http.request", "body": unread.pop()} if unread else await receive()

        async def send_and_wait(message: AsgiMessage) -> None:
            # An answer counts against the share until the client has taken it.
            body = message.get("body", b"")
            if admission.holding and len(body) > _BUFFERED_BYTES and not message.get("more_body"):
                admission.holding.resize(len(body))
                await send({**message, "more_body": True})
                message = {"type": "http.response.body"}
            await send(message)

        with ExitStack() as stack:
            try:
                terms = await self._terms(admission)
                admission.holding = stack.enter_context(terms.pool.request(terms.caller))
                await admission.holding.enter()
                if terms.refusal:
                    raise terms.refusal
                if terms.most_bytes:
                    unread[0] = await _body(request, admission.holding, terms.most_bytes)
                if terms.most_bytes == MAX_PICTURES_REQUEST_BYTES:
                    admission.has_pictures = bool(_PICTURES.search(unread[0]))
                    if not admission.has_pictures:
                        _require_at_most(MAX_REQUEST_BYTES, len(unread[0]))
                # An adapter parses nothing until it has checked the signature.
                if not scope["path"].startswith(_HOOKS):
                    _require_few_values(unread[0])
            except (HTTPException, ModerationError) as refusal:
                # Its traceback would keep the part of the body that was read.
                admission.refusal, unread[0] = refusal.with_traceback(None), b""
            except ClientDisconnect:
                return
            await self._app(scope, replay, send_and_wait)

    async def _terms(self, admission: Admission) -> _Terms:
        request = admission.connection
        running, path = request.state.running, request.scope["path"]
        parts = path.split("/")[1:3]
        # Behind a proxy all may have one address, so each part of the site has its own share.
        stranger = _Terms(
            self._strangers, (request.client and request.client.host, request.method, *parts)
        )
        if path.startswith(_HOOKS):
            if not (connection := running.connections.get(parts[1])):
                return stranger._replace(most_bytes=0)
            try:
                proven = connection.adapter.admit(request.headers)
            except ForbiddenError as refusal:
                return stranger._replace(refusal=refusal)
            largest = connection.adapter.largest_hook
            return _Terms(self._known, connection.name, largest) if proven else stranger
        if path.startswith(_NEEDING_A_KEY):
            _, bearer = get_authorization_scheme_param(request.headers.get("authorization"))
            offered = bearer, request.query_params.get("key"), request.headers.get("x-goog-api-key")
            for key in filter(None, dict.fromkeys(offered)):
                if caller := await running.keys.holder_of(key):
                    admission.keys[key] = caller
            most = MAX_PICTURES_REQUEST_BYTES if path in _TAKING_PICTURES else MAX_REQUEST_BYTES
            known = (_Terms(self._known, caller.id, most) for caller in admission.keys.values())
            return next(known, stranger._replace(most_bytes=0))
        session = request.cookies.get(SESSION_COOKIE)
        user = await running.identify_user(session) if session else None
        return _Terms(self._known, user.id) if user else stranger


async def _body(request: Request, holding: Holding, most_bytes: int) -> bytes:
    def make_room(size: int) -> None:
        _require_at_most(most_bytes, size)
        holding.reserve(size)

    make_room(int(request.headers.get("content-length", 0)))
    body, deadline = bytearray(), asyncio.get_running_loop().time() + _BODY_SECONDS
    try:
        async with asyncio.timeout_at(deadline) as timeout:
            async for chunk in request.stream():
                make_room(len(body) + len(chunk))
                body += chunk
                timeout.reschedule(deadline + len(body) / _BYTES_A_SECOND)
    except TimeoutError:
        detail = Message("the request's body came too slowly")
        raise HTTPException(408, detail, {"Connection": "close"}) from None
    return bytes(body)


def _require_at_most(most_bytes: int, size: int) -> None:
    if size > most_bytes:
        limit = f"{most_bytes >> 20} MB ({most_bytes} bytes)"
        if most_bytes == MAX_PICTURES_REQUEST_BYTES:
            limit += f" with pictures, and {MAX_REQUEST_BYTES >> 20} MB without"
        raise HTTPException(413, Message("a request may hold at most %(limit)s", limit=limit))


def _require_few_values(body: bytes) -> None:
    """By the commas and brackets outside JSON's strings."""
    # A picture is one long string, which this passes over five times as fast as the pattern does.
    if len(body) <= MAX_REQUEST_VALUES or len(body.translate(None, _INERT)) <= MAX_REQUEST_VALUES:
        return
    # Keys are strings too, so there can be twice as many of those.
    bare, strings = _STRING.subn(b"", body, count=2 * MAX_REQUEST_VALUES + 1)
    if max(sum(map(bare.count, (b",", b"[", b"{"))), strings / 2) > MAX_REQUEST_VALUES:
        raise HTTPException(413, f"a request may hold at most {MAX_REQUEST_VALUES:,} values")
