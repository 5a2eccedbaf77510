"""HTTP for the platforms that need no SDK."""

import json
from asyncio import IncompleteReadError
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import aiohttp

from moderation.domain.platforms import BusyError

_LONGEST_ANSWER = 4 << 20


class Answer(NamedTuple):
    status: int
    body: Any  # an empty dict unless it was a JSON object


class Calls:
    def __init__(self, token: str | None = None) -> None:
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(headers=self._headers)

    async def __call__(self, method: str, url: str, **options: Any) -> Answer:
        """Follows no redirect. It raises BusyError where trying again may help."""
        try:
            async with self._session.request(method, url, allow_redirects=False, **options) as got:
                try:
                    content = await got.content.readexactly(_LONGEST_ANSWER)
                except IncompleteReadError as shorter:
                    content = shorter.partial
        except aiohttp.ClientConnectorError as error:
            raise BusyError(f"cannot connect to {error.host}:{error.port}") from None
        body: Any = {}
        with suppress(ValueError):
            body = found if isinstance(found := json.loads(content), dict) else {}
        if got.status == 429 or got.status >= 500:
            asked = got.headers.get("Retry-After", "")
            seconds = int(asked) if asked.isdecimal() else body.get("retry_after_ms", 0) / 1000
            raise BusyError(f"HTTP {got.status}", seconds)
        return Answer(got.status, body)

    async def close(self) -> None:
        await self._session.close()
