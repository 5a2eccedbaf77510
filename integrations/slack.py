"""Slack workspaces, through the Events API."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pydantic import Field, SecretStr
from slack_sdk.errors import SlackApiError
from slack_sdk.signature import SignatureVerifier
from slack_sdk.web.async_client import AsyncWebClient

from moderation.domain.chat_text import SLACK_WRITTEN, slack_text
from moderation.domain.errors import ForbiddenError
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

    async def receive(self, hook: Hook) -> dict[str, Any]:
        if not self._verifier.is_valid_request(hook.body, dict(hook.headers)):
            raise ForbiddenError("the signature is wrong, or more than five minutes old")
        sent = json.loads(hook.body)
        if sent["type"] == "url_verification":
            return {"challenge": sent["challenge"]}
        event = sent.get("event", {})
        message = event["message"] if event.get("subtype") == "message_changed" else event
        if (
            event.get("type") == "message"
            and message.get("subtype") in SLACK_WRITTEN
            and event["channel"] != self.link.notify
            and message.get("app_id", "") != sent.get("api_app_id")
        ):
            await self.link.accept([_message(event["channel"], message)])
        return {}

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
        wanted = {"token": ["channels:history", "chat:write"], "admin_token": ["chat:write"]}
        problems = []
        for key, scopes in wanted.items():
            if (token := getattr(self.options, key)) is None:
                problems.append(f"nothing can be removed without `{key}`")
                continue
            with _errors():
                granted = (await self._client(token).auth_test()).headers.get("x-oauth-scopes", "")
            problems += [
                f"`{key}` lacks the scope {each}" for each in scopes if each not in granted
            ]
        return problems

    def _client(self, token: SecretStr) -> AsyncWebClient:
        # The outbox retries, and knows which calls are safe to repeat.
        return AsyncWebClient(token.get_secret_value(), self.options.server, retry_handlers=[])


def _message(channel: str, sent: dict[str, Any]) -> Message:
    return Message(
        text=slack_text(sent),
        id=sent["ts"],
        channel=channel,
        author=sent.get("user") or sent.get("bot_id"),
        stamp=float(sent.get("edited", {}).get("ts", 0)),
        reference={"channel": channel, "ts": sent["ts"]},
    )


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
