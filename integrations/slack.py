"""Slack workspaces, through the Events API."""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Any
from urllib.parse import urljoin

import aiohttp
from pydantic import Field, SecretStr
from slack_sdk.errors import SlackApiError
from slack_sdk.signature import SignatureVerifier
from slack_sdk.web.async_client import AsyncWebClient

from moderation.domain.attachments import Attachment, Location
from moderation.domain.chat_text import (
    SLACK_WRITTEN,
    is_slack_preview,
    one_text,
    slack_mentions,
    slack_text,
)
from moderation.domain.errors import ForbiddenError
from moderation.domain.pictures import MAX_PICTURE_BYTES
from moderation.domain.platforms import (
    Ability,
    Adapter,
    BusyError,
    Hook,
    Link,
    Message,
    Options,
    Reference,
    RefusedError,
)

from .calls import Calls, bearer, hosted_at, proxy_for
from .events import Lookup, moment, read_each
from .histories import Histories
from .inbox import Inbox
from .reading.nested import tables_in

_SCOPES = {
    "token": (
        *("channels:history", "groups:history", "channels:read", "groups:read"),
        *("chat:write", "users:read", "files:read"),
    ),
    "admin_token": ("chat:write",),
}
_FILES = "https://files.slack.com/"
_SNIPPET_SECONDS = 1
_READABLE = {"image/png", "image/jpeg", "image/webp", "image/gif"}
_PAGE = 200
# The history has edits and replies only under the message that they follow.
_ACTIVE_SECONDS, _THREAD_ACTIVE_SECONDS = 86_400, 3600
_REVIEW_SECONDS = 600  # Slack allows about 50 pages of history a minute
_GONE = ("channel_not_found", "not_in_channel", "thread_not_found")
_PASSING = {
    "ratelimited",
    "internal_error",
    "fatal_error",
    "request_timeout",
    "service_unavailable",
}


class SlackOptions(Options, frozen=True):
    secret: SecretStr = Field(min_length=16)
    token: SecretStr
    admin_token: SecretStr | None = None  # a bot's token deletes only the bot's own messages
    server: str = AsyncWebClient.BASE_URL


class Slack(Adapter[SlackOptions]):
    options_type = SlackOptions
    abilities = frozenset({Ability.REMOVE, Ability.NOTIFY})

    def __init__(self, options: SlackOptions, link: Link) -> None:
        super().__init__(options, link)
        self._verifier = SignatureVerifier(options.secret.get_secret_value())
        self._call = Calls(bearer(options.token))
        # Not Slack's own API, where a GET with the token can act.
        is_slack = options.server == AsyncWebClient.BASE_URL
        self._file_servers = (_FILES,) if is_slack else (_FILES, urljoin(options.server, "/"))
        self._users: Lookup[str, dict[str, Any]] = Lookup(self._fetch_user, {})
        self._inbox = Inbox(link, self._history)
        self._histories = Histories(self._written, self._read, _identity)

    async def receive(self, hook: Hook) -> dict[str, Any]:
        if not self._verifier.is_valid_request(hook.body, dict(hook.headers)):
            raise ForbiddenError("the signature is wrong, or more than five minutes old")
        sent = json.loads(hook.body)
        if sent["type"] == "url_verification":
            return {"challenge": sent["challenge"]}
        with self._watching_for_gaps():
            await self.link.accept(await read_each([sent], self._read))
        self._histories.note_accepted(sent)
        return {}

    async def listen(self) -> None:
        self._inbox.advance()

    async def probe(self) -> None:
        with self._watching_for_gaps(), _errors():
            await self._client(self.options.token).auth_test()
        self._inbox.review(_REVIEW_SECONDS)

    async def fetch_picture(self, location: Location) -> bytes:
        url = location["url"]
        if url is None:
            with _errors():
                found = await self._client(self.options.token).files_info(file=location["id"])
            if (url := _picture_url(found["file"])) is None:
                return b""  # it is no picture after all
        url = hosted_at(url, *self._file_servers)
        return await self._call.picture(url, proxy=proxy_for(url, None))

    async def remove(self, references: Sequence[Reference]) -> None:
        if self.options.admin_token is None:
            raise RefusedError(
                "removing needs `admin_token`: an admin's user token with chat:write"
            )
        with _errors("message_not_found"):
            await self._client(self.options.admin_token).chat_delete(**references[-1])

    async def notify(self, text: str, key: str) -> None:
        with _errors():
            await self._client(self.options.token).chat_postMessage(
                channel=str(self.link.notify), text=text, unfurl_links=False
            )

    async def check(self) -> list[str]:
        problems = []
        for key, scopes in _SCOPES.items():
            if (token := getattr(self.options, key)) is None:
                problems.append(f"nothing can be removed without `{key}`")
                continue
            with _errors():
                granted = (await self._client(token).auth_test()).headers.get("x-oauth-scopes", "")
            lacking = [each for each in scopes if each not in re.split(r"[,\s]+", granted)]
            problems += [f"`{key}` lacks the scope {each}" for each in lacking]
        return problems

    async def close(self) -> None:
        self._inbox.close()
        await self._call.close()

    @contextmanager
    def _watching_for_gaps(self) -> Iterator[None]:
        """Slack sends an event again for only a few minutes."""
        try:
            yield
        except BaseException:
            self._inbox.note_gap()
            raise

    async def _history(self, since: datetime) -> AsyncIterator[list[Message]]:
        kinds = "public_channel,private_channel"
        channels = await self._listed("users.conversations", "channels", types=kinds)
        async for messages in self._histories.read([each["id"] for each in channels], since):
            yield messages

    async def _written(self, channel: str, since: float) -> list[Any]:
        """Or edited, oldest first."""
        oldest = f"{since - _ACTIVE_SECONDS:.6f}"
        found = await self._listed(
            "conversations.history", "messages", channel=channel, oldest=oldest
        )
        lately = since - _THREAD_ACTIVE_SECONDS
        for thread in [each for each in found if float(each.get("latest_reply", 0)) >= lately]:
            found += await self._listed(
                "conversations.replies", "messages", channel=channel, ts=thread["ts"]
            )
        new = {each["ts"]: each for each in found if float(each.get("edited", each)["ts"]) >= since}
        return [{"event": new[ts] | {"channel": channel}} for ts in sorted(new, key=float)]

    async def _listed(self, method: str, key: str, **asked: str) -> list[Any]:
        """Every page. It waits out a rate limit, since starting afresh would meet it again."""
        client, found = self._client(self.options.token), []
        while True:
            page: Any = {key: []}
            try:
                with _errors(*_GONE):
                    page = await client.api_call(method, params=asked | {"limit": _PAGE})
            except BusyError as busy:
                if busy.seconds is None:
                    raise
                await asyncio.sleep(busy.seconds)
                continue
            found += page[key]
            if not (cursor := page.get("response_metadata", {}).get("next_cursor")):
                return found
            asked["cursor"] = cursor

    async def _read(self, envelope: dict[str, Any]) -> Message | None:
        event = envelope.get("event", {})
        sent = _message_in(event)
        if (
            event.get("type") != "message"
            or sent.get("subtype") not in SLACK_WRITTEN
            or event["channel"] == self.link.notify
            or sent.get("app_id", "") == envelope.get("api_app_id")
        ):
            return None
        user = await self._users(sent["user"]) if sent.get("user") else {}
        snippets = await asyncio.gather(*map(self._snippet, sent.get("files") or ()))
        profile, edited = user.get("profile", {}), sent.get("edited", {}).get("ts")
        return Message(
            text=one_text([slack_text(sent), *snippets]),
            id=sent["ts"],
            channel=event["channel"],
            author=sent.get("user") or sent.get("bot_id"),
            author_name=profile.get("display_name") or profile.get("real_name"),
            by_admin=bool(user.get("is_admin") or user.get("is_owner")),
            sent_at=moment(edited or sent["ts"]),
            mentions=slack_mentions(sent),
            has_attachment=bool(sent.get("files")),
            pictures=list(_pictures(sent)),
            stamp=float(edited or 0),
            reference={"channel": event["channel"], "ts": sent["ts"]},
        )

    async def _fetch_user(self, user: str) -> dict[str, Any]:
        found: dict[str, Any] = (await self._client(self.options.token).users_info(user=user))[
            "user"
        ]
        return found

    async def _snippet(self, file: dict[str, Any]) -> str:
        """An event holds only a long one's first lines. The token goes to Slack's hosts alone."""
        url = file.get("url_private", "")
        is_cut = file.get("preview_is_truncated") or file.get("lines_more")
        if file.get("mode") == "snippet" and is_cut and url.startswith(self._file_servers):
            with suppress(BusyError, TimeoutError, aiohttp.ClientError):
                fetching = self._call.fetch("GET", url, proxy=proxy_for(url, None))
                async with asyncio.timeout(_SNIPPET_SECONDS):
                    status, content = await fetching
                return content.decode(errors="replace") if status == 200 else ""
        return ""

    def _client(self, token: SecretStr) -> AsyncWebClient:
        # The outbox retries, and knows which calls are safe to repeat.
        return AsyncWebClient(token.get_secret_value(), self.options.server, retry_handlers=[])


def _message_in(event: dict[str, Any]) -> Any:
    return event["message"] if event.get("subtype") == "message_changed" else event


def _identity(envelope: dict[str, Any]) -> tuple[str, ...]:
    sent = _message_in(event := envelope["event"])
    return event["channel"], sent["ts"], sent.get("edited", sent)["ts"]


def _pictures(sent: dict[str, Any]) -> Iterator[Attachment]:
    shared = [each for each in sent.get("attachments") or () if each.get("is_share")]
    for file in (file for part in (sent, *shared) for file in part.get("files") or ()):
        # Of a file in a channel that is shared with another workspace, an event has only the id.
        if (url := _picture_url(file)) or file.get("file_access") == "check_file_info":
            yield Attachment.on_platform(file["id"], {"id": file["id"], "url": url})
        elif (file.get("mimetype") or "").startswith("image/"):
            yield Attachment.not_fetched(file["id"])
    # A link's preview has words, and is not the poster's. A link to a picture has none.
    own = [
        each
        for each in sent.get("attachments") or ()
        if not is_slack_preview(each) or {"title", "text", "blocks"}.isdisjoint(each)
    ]
    for part in tables_in([sent.get("blocks"), own]):
        if shown := part.get("image_url") or part.get("slack_file"):
            yield Attachment.not_fetched(str(shown))


def _picture_url(file: dict[str, Any]) -> str | None:
    """Slack's own smaller copy stands in for a file that is too large, or an iPhone's HEIC."""
    kind = file.get("mimetype") or ""
    # An external file's address is whatever its sender gave.
    if file.get("is_external") or not kind.startswith("image/"):
        return None
    is_readable = kind in _READABLE and file.get("size", 0) <= MAX_PICTURE_BYTES
    url: str | None = (None if is_readable else file.get("thumb_1024")) or file.get("url_private")
    return url


@contextmanager
def _errors(*harmless: str) -> Iterator[None]:
    try:
        yield
    except SlackApiError as error:
        answer = error.response
        # Where the body is no JSON, the SDK passes on the bare HTTP response.
        code = answer.get("error") if hasattr(answer, "get") else None
        if code is None or code in _PASSING:
            asked = answer.headers.get("Retry-After")
            raise BusyError(f"Slack says: {code}", float(asked) if asked else None) from None
        if code not in harmless:
            raise RefusedError(f"Slack says: {code}") from None
