"""Send the calls, blocking or not, and try again where that may help."""

import asyncio
import json
import re
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import wraps
from itertools import count
from typing import Any, Concatenate, ParamSpec, Self

import httpx2

from moderation.client import calls
from moderation.client.calls import Answer, Call
from moderation.domain.errors import ConfigError, ModerationError

Arguments = ParamSpec("Arguments")
_PASSING = (408, 429, 502, 503, 504)
_FIRST_PAUSE = 0.1
_KEY = re.compile("[ -~]+")  # what a header can hold


class ServiceError(ModerationError):
    """The service refused the request with this HTTP `status`, or with None was not reached."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status

    @property
    def is_temporary(self) -> bool:
        """Whether the service is down or busy, and has found no fault with the request."""
        return self.status in (None, *_PASSING)


class _Attempts:
    def __init__(self, url: str, key: str, *, timeout: float = 5, retries: int = 2) -> None:
        """`timeout` is in seconds. It bounds each attempt, and the pause before the next."""
        # Later these would pass for an outage, during which a site publishes everything.
        if not url.lower().startswith(("http://", "https://")):
            raise ConfigError("url: the service's address should start with http:// or https://")
        if not _KEY.fullmatch(key := key.strip()):
            raise ConfigError("key: give one that `moderation keys create` has printed")
        self._timeout, self._retries = timeout, retries
        headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        self._connect(base_url=url, headers=headers, timeout=timeout)

    def _connect(self, **options: Any) -> None:
        raise NotImplementedError

    def _pause(self, attempt: int, failure: httpx2.HTTPError) -> float:
        """The seconds until the next attempt. It raises the failure if there is to be none."""
        pause = min(_FIRST_PAUSE * 2.0**attempt, self._timeout)
        if isinstance(failure, httpx2.HTTPStatusError):
            got = failure.response
            error, asked = _refusal(got), got.headers.get("Retry-After", "")
            pause = int(asked) if asked.isdecimal() else pause
        else:
            error = ServiceError(f"the service cannot be reached ({type(failure).__name__})")
        if not error.is_temporary or attempt >= self._retries or pause > self._timeout:
            raise error from None
        return pause


def _blocking(
    build: Callable[Arguments, Call[Answer]],
) -> "Callable[Concatenate[Client, Arguments], Answer]":
    @wraps(build)
    def method(client: "Client", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Answer:
        return client._send(build(*args, **kwargs))

    return method


def _awaitable(
    build: Callable[Arguments, Call[Answer]],
) -> "Callable[Concatenate[AsyncClient, Arguments], Coroutine[Any, Any, Answer]]":
    @wraps(build)
    async def method(
        client: "AsyncClient", /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Answer:
        return await client._send(build(*args, **kwargs))

    return method


class Client(_Attempts):
    """Make one and share it between threads: it keeps its connections open."""

    submit = _blocking(calls.submit)
    check = _blocking(calls.check)
    get = _blocking(calls.get)
    find = _blocking(calls.find)
    events = _blocking(calls.events)
    report = _blocking(calls.report)
    appeal = _blocking(calls.appeal)

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _connect(self, **options: Any) -> None:
        self._http = httpx2.Client(**options)

    def _send(self, call: Call[Answer]) -> Answer:
        attempts = count()
        while True:
            try:
                return _read(call, self._http.request(**_request(call)))
            except httpx2.HTTPError as failure:
                time.sleep(self._pause(next(attempts), failure))


class AsyncClient(_Attempts):
    """The same methods as `Client`, to be awaited."""

    submit = _awaitable(calls.submit)
    check = _awaitable(calls.check)
    get = _awaitable(calls.get)
    find = _awaitable(calls.find)
    events = _awaitable(calls.events)
    report = _awaitable(calls.report)
    appeal = _awaitable(calls.appeal)

    async def close(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def _connect(self, **options: Any) -> None:
        self._http = httpx2.AsyncClient(**options)

    async def _send(self, call: Call[Answer]) -> Answer:
        attempts = count()
        while True:
            try:
                return _read(call, await self._http.request(**_request(call)))
            except httpx2.HTTPError as failure:
                await asyncio.sleep(self._pause(next(attempts), failure))


def _request(call: Call[Any]) -> dict[str, Any]:
    # UTF-8 cannot hold a lone surrogate, so only that is escaped: Chinese would double in size.
    written = "" if call.json is None else json.dumps(call.json, ensure_ascii=False)
    content = written.encode(errors="backslashreplace")
    return {"method": call.method, "url": call.path, "params": call.params, "content": content}


def _read(call: Call[Answer], got: httpx2.Response) -> Answer:
    try:
        return call.read(got.raise_for_status().json())
    except (ValueError, LookupError, TypeError):
        raise ServiceError("the answer is not this service's", got.status_code) from None


def _refusal(got: httpx2.Response) -> ServiceError:
    with suppress(ValueError, LookupError, TypeError):
        return ServiceError(got.json()["detail"], got.status_code)
    return ServiceError(f"HTTP {got.status_code}", got.status_code)
