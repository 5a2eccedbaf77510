"""Matrix rooms, as an application service."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import quote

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

_WRITTEN = (
    "m.room.message",
    "m.room.encrypted",
    "m.sticker",
    "m.poll.start",
    "org.matrix.msc3381.poll.start",
)
_PLAIN = {"body", "filename", "m.text", "org.matrix.msc1767.text"}
_TAG = re.compile(r"<[^<>]*>")
_BREAK = re.compile(r"<(?:br|/?(?:p|li|div|h\d|td|blockquote))\b[^<>]*>", re.IGNORECASE)
_IN_TAG = re.compile(r"""\b(?:href|alt|title)=["']?(?!https://matrix\.to/#/@)([^"'<>]+)""")
_QUOTED = re.compile(r"\A(?:> .*\n)+\n")


class MatrixOptions(Options, frozen=True):
    server: HttpUrl
    user: str = Field(pattern=r"^@.+:.+$")
    as_token: SecretStr
    hs_token: SecretStr = Field(min_length=16)


class Matrix(Adapter[MatrixOptions]):
    options_type = MatrixOptions
    abilities = frozenset({Ability.REMOVE, Ability.NOTIFY})

    def __init__(self, options: MatrixOptions, link: Link) -> None:
        super().__init__(options, link)
        self._call = Calls(options.as_token.get_secret_value())

    async def receive(self, hook: Hook) -> dict[str, Any]:
        expected = f"Bearer {self.options.hs_token.get_secret_value()}"
        require_secret(hook.headers.get("authorization"), expected)
        events = json.loads(hook.body).get("events", ())
        for event in filter(self._invites_us, events):
            # An error would have the server send this transaction again, and no later one.
            with suppress(RefusedError, BusyError):
                await self._ask("POST", "rooms", event["room_id"], "join", json={})
        await self.link.accept(
            [
                _message(event)
                for event in events
                if event["type"] in _WRITTEN
                and event["sender"] != self.options.user
                and event["room_id"] != self.link.notify
            ]
        )
        return {}

    async def remove(self, references: Sequence[Reference]) -> None:
        """The original and every edit: redacting an edit alone brings the earlier text back."""
        for each in references:
            # The same transaction id makes a repeat do nothing.
            path = ("rooms", each["room"], "redact", each["event"], f"redact{each['event']}")
            await self._ask("PUT", *path, json={"reason": "Removed by moderation"})

    async def notify(self, text: str, key: str) -> None:
        notice = {"msgtype": "m.notice", "body": text, "m.mentions": {}}
        await self._ask(
            "PUT", "rooms", str(self.link.notify), "send", "m.room.message", key, json=notice
        )

    async def check(self) -> list[str]:
        user = (await self._ask("GET", "account", "whoami"))["user_id"]
        if user != self.options.user:
            return [f"`user` should be {user}, the registration's sender"]
        rooms = (await self._ask("GET", "joined_rooms"))["joined_rooms"]
        problems = [] if rooms else [f"invite {user} to a room, while the service runs"]
        for room in sorted(set(rooms) - {self.link.notify}):
            levels = await self._ask("GET", "rooms", room, "state", "m.room.power_levels")
            needed = levels.get("redact", 50)
            if levels.get("users", {}).get(user, levels.get("users_default", 0)) < needed:
                problems.append(f"give {user} power level {needed} in {room}, to remove messages")
            with suppress(RefusedError):
                await self._ask("GET", "rooms", room, "state", "m.room.encryption")
                problems.append(f"{room} is encrypted, so its messages cannot be read")
        return problems

    async def close(self) -> None:
        await self._call.close()

    def _invites_us(self, event: dict[str, Any]) -> bool:
        """Only from the bot's own server, or anyone could fill our queue from a room of theirs."""
        return (
            event.get("state_key") == self.options.user
            and event["content"].get("membership") == "invite"
            and event["sender"].partition(":")[2] == self.options.user.partition(":")[2]
        )

    async def _ask(self, method: str, *path: str, **options: Any) -> Any:
        parts = "/".join(quote(part, safe="") for part in path)
        url = f"{str(self.options.server).rstrip('/')}/_matrix/client/v3/{parts}"
        status, body = await self._call(method, url, **options)
        if status != 200:
            raise RefusedError(f"Matrix says: {body.get('error', status)}")
        return body


def _message(event: dict[str, Any]) -> Message:
    """The content is whatever its sender chose to put there."""
    content = event.get("content") or {}
    relation = content.get("m.relates_to")
    relation = relation if isinstance(relation, dict) else {}
    edited = relation.get("event_id") if relation.get("rel_type") == "m.replace" else None
    # An edit holds its text twice, and clients differ in which they show.
    shown = [content.get("m.new_content"), content]
    plain = [text.removeprefix("* ") if edited else text for text in texts_in(shown, _PLAIN)]
    marked = texts_in(shown, {"formatted_body"})
    if "m.in_reply_to" in relation:
        plain = [_QUOTED.sub("", text) for text in plain]
        marked = [
            m.partition("</mx-reply>")[2] if m.startswith("<mx-reply>") else m for m in marked
        ]
    read = (" ".join([_TAG.sub("", _BREAK.sub("\n", m)), *_IN_TAG.findall(m)]) for m in marked)
    return Message(
        text=one_text([*plain, *(unescape(text).removeprefix("* ") for text in read)]),
        # With the sender in it, nobody can pass a text off as an edit of another's message.
        id=f"{event['sender']} {edited or event['event_id']}",
        channel=event["room_id"],
        author=event["sender"],
        stamp=event["origin_server_ts"] if edited else 0,
        reference={"room": event["room_id"], "event": event["event_id"]},
    )
