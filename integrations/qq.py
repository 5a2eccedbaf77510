"""QQ groups, through a OneBot 11 implementation over HTTP."""

import asyncio
import hmac
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import zip_longest
from typing import Any

from pydantic import Field, HttpUrl, SecretStr

from moderation.domain.chat_text import one_text, texts_in, unescape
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

from .calls import Calls
from .signatures import require_secret

_CODE = re.compile(r"\[CQ:(\w++)((?:,[^\[\]]*+)?)\]")
_CARD_TEXTS = {"title", "content", "desc", "prompt", "summary", "text", "url", "jumpUrl"}
_CARDS = ("share", "music", "location", "markdown")
_TAG = re.compile(r"<[^<>]*>")
_FORWARDS_OPENED = 10
_FORWARD_SECONDS = 5
_LONGEST_MUTE = 30 * 24 * 3600 - 60


class QqOptions(Options, frozen=True):
    server: HttpUrl
    secret: SecretStr = Field(min_length=16)
    token: SecretStr | None = None
    groups: frozenset[int] = Field(min_length=1)  # the account may be in others too


class Qq(Adapter[QqOptions]):
    options_type = QqOptions
    abilities = frozenset({Ability.REMOVE, Ability.MUTE, Ability.NOTIFY})

    def __init__(self, options: QqOptions, link: Link) -> None:
        super().__init__(options, link)
        self._call = Calls(options.token.get_secret_value() if options.token else None)

    async def receive(self, hook: Hook) -> None:
        """It answers nothing, since OneBot would take JSON for a command."""
        digest = hmac.new(self.options.secret.get_secret_value().encode(), hook.body, "sha1")
        require_secret(hook.headers.get("x-signature"), f"sha1={digest.hexdigest()}")
        sent = json.loads(hook.body)
        group, user = sent.get("group_id"), sent.get("user_id")
        if sent["post_type"] != "message" or group not in self.options.groups:
            return
        if (
            user == sent["self_id"]
            or str(group) == self.link.notify
            or sent.get("sub_type") == "notice"
        ):
            return
        message = Message(
            text=one_text(await self._texts(sent["message"])),
            # Message ids have 32 bits, and come round again.
            id=f"{sent['message_id']} {sent['time']}",
            channel=str(group),
            author=str(user),
            reference={"group": group, "user": user, "message": sent["message_id"]},
        )
        await self.link.accept([message])

    async def remove(self, references: Sequence[Reference]) -> None:
        await self._ask("delete_msg", message_id=references[-1]["message"])

    async def mute(self, reference: Reference, until: datetime | None) -> None:
        left = max(60, round((until - datetime.now(UTC)).total_seconds())) if until else 0
        await self._ask(
            "set_group_ban",
            group_id=reference["group"],
            user_id=reference["user"],
            duration=min(left, _LONGEST_MUTE),
        )

    async def notify(self, text: str, key: str) -> None:
        group = int(str(self.link.notify))
        await self._ask("send_group_msg", group_id=group, message=text, auto_escape=True)

    async def check(self) -> list[str]:
        user, problems = (await self._ask("get_login_info"))["user_id"], []
        for group in sorted(self.options.groups):
            member = await self._ask("get_group_member_info", group_id=group, user_id=user)
            if member["role"] == "member":
                problems.append(f"make {user} an admin of group {group}")
        return problems

    async def close(self) -> None:
        await self._call.close()

    async def _texts(self, message: Any) -> list[str]:
        """A forward that cannot be opened must not keep the rest from being judged."""
        texts, waiting, opened = [], [message], 0
        for each in waiting:
            segments = list(_segments(each))
            texts.append(
                "".join(str(data.get("text", "")) for kind, data in segments if kind == "text")
            )
            for kind, data in segments:
                if kind in ("node", "forward") and data.get("content"):
                    waiting += _inside(data["content"]) if kind == "forward" else [data["content"]]
                elif kind == "forward" and (opened := opened + 1) <= _FORWARDS_OPENED:
                    with suppress(RefusedError, BusyError, TimeoutError):
                        asked = self._ask("get_forward_msg", id=data["id"], message_id=data["id"])
                        found = await asyncio.wait_for(asked, _FORWARD_SECONDS)
                        waiting += _inside(found.get("message") or found.get("messages") or ())
                else:
                    texts += _card(kind, data)
        return texts

    async def _ask(self, action: str, **parameters: Any) -> Any:
        url = f"{str(self.options.server).rstrip('/')}/{action}"
        status, body = await self._call("POST", url, json=parameters)
        # 1 says that the action was accepted, and will be done later.
        if status != 200 or body.get("retcode") not in (0, 1):
            cause = (
                body.get("wording")
                or body.get("message")
                or body.get("retcode")
                or f"HTTP {status}"
            )
            raise RefusedError(f"OneBot refuses {action}: {cause}")
        return body.get("data") or {}


def _segments(message: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    if not isinstance(message, str):
        yield from ((each["type"], each.get("data") or {}) for each in message)
        return
    parts = _CODE.split(message)
    for text, kind, fields in zip_longest(parts[::3], parts[1::3], parts[2::3], fillvalue=""):
        yield "text", {"text": unescape(text)}
        pairs = (field.partition("=") for field in fields.split(","))
        yield kind, {name: unescape(value) for name, _, value in pairs}


def _inside(forwarded: Sequence[dict[str, Any]]) -> list[Any]:
    """The standard gives nodes, and most implementations whole messages."""
    return [
        [each] if "type" in each else each.get("message") or each.get("content") or ""
        for each in forwarded
    ]


def _card(kind: str, data: dict[str, Any]) -> list[str]:
    if kind == "xml":
        return [unescape(_TAG.sub(" ", str(data.get("data"))))]
    if kind == "json":
        with suppress(ValueError, TypeError, RecursionError):
            return texts_in(json.loads(data["data"]), _CARD_TEXTS)
    return texts_in(data, _CARD_TEXTS) if kind in _CARDS else []
