"""Discord servers, through the gateway."""

import asyncio
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import Any

import discord
from pydantic import Field, SecretStr

from moderation.domain.chat_text import one_text, texts_in
from moderation.domain.errors import StoreError
from moderation.domain.platforms import (
    Ability,
    Adapter,
    BusyError,
    Link,
    Message,
    Options,
    Reference,
    RefusedError,
)

_WRITTEN_TYPES = {0, 19, 20, 23}  # plain, a reply, and two kinds of command; 24 is AutoMod's alert
_TEXTS = {"content", "title", "description", "name", "value", "text", "label", "url", "filename"}
_PARTS = ("content", "embeds", "poll", "components", "message_snapshots")
_NOT_WRITTEN = {
    "mentions",
    "attachments",
    "thumbnail",
    "image",
    "video",
    "provider",
    "emoji",
    "media",
    "file",
    "sticker_items",
}
_MARKUP = re.compile(r"\|\||<[@#][!&]?\d+>|<t:\d+(?::\w)?>|<a?:(\w+):\d+>")
_LONGEST_MUTE = timedelta(days=28, minutes=-1)
_RETRY_SECONDS = 5
_INTENT = "switch on Message Content Intent, on the bot's page in Discord's developer portal"


class DiscordOptions(Options, frozen=True):
    token: SecretStr
    servers: frozenset[str] = Field(min_length=1)  # anyone may be able to invite the bot to theirs


class Discord(Adapter[DiscordOptions]):
    options_type = DiscordOptions
    abilities = frozenset({Ability.REMOVE, Ability.MUTE, Ability.NOTIFY})

    def __init__(self, options: DiscordOptions, link: Link) -> None:
        super().__init__(options, link)
        intents = discord.Intents(guilds=True, guild_messages=True, message_content=True)
        # The SDK's ordinary events leave out edits of messages that it has not cached.
        self._client = discord.Client(
            intents=intents, max_messages=None, max_ratelimit_timeout=30, enable_debug_events=True
        )
        self._client.event(self.on_socket_raw_receive)
        self._logging_in = asyncio.Lock()
        self._refusal: str | None = None

    async def on_socket_raw_receive(self, frame: str) -> None:
        event = json.loads(frame)
        if event.get("t") in ("MESSAGE_CREATE", "MESSAGE_UPDATE") and self._is_judged(event["d"]):
            # The gateway sends nothing twice, so this outwaits a database that is down.
            while True:
                with suppress(StoreError):
                    return await self.link.accept([_message(event["d"])])
                await asyncio.sleep(_RETRY_SECONDS)
        return None

    async def listen(self) -> None:
        """The SDK reconnects by itself, so whatever ends this would end it again."""
        client = await self._ready()
        try:
            await client.connect()
        except discord.PrivilegedIntentsRequired:
            raise RefusedError(_INTENT) from None
        except Exception as error:
            cause = getattr(error, "code", type(error).__name__)
            raise RefusedError(f"Discord's gateway closed ({cause}): restart the service") from None

    async def remove(self, references: Sequence[Reference]) -> None:
        client, last = await self._ready(), references[-1]
        with _errors(), suppress(discord.NotFound):
            await client.http.delete_message(last["channel"], last["message"])

    async def mute(self, reference: Reference, until: datetime | None) -> None:
        client = await self._ready()
        end = until and min(until, datetime.now(UTC) + _LONGEST_MUTE).isoformat()
        with _errors():
            await client.http.edit_member(
                reference["server"], reference["user"], communication_disabled_until=end
            )

    async def notify(self, text: str, key: str) -> None:
        channel = (await self._ready()).get_partial_messageable(int(str(self.link.notify)))
        with _errors():
            await channel.send(text, nonce=key, allowed_mentions=discord.AllowedMentions.none())

    async def check(self) -> list[str]:
        client = await self._ready()
        flags = client.application_flags
        reads = flags.gateway_message_content or flags.gateway_message_content_limited
        problems = [] if reads else [_INTENT]
        with _errors():
            guilds = await client.http.get_guilds(200)
        granted = {str(each["id"]): each.get("permissions", 0) for each in guilds}
        for server in sorted(self.options.servers):
            rights = discord.Permissions(int(granted.get(server, 0)))
            if not (rights.administrator or (rights.manage_messages and rights.moderate_members)):
                problems.append(
                    f"invite the bot to {server} with Manage Messages and Moderate Members"
                )
        return problems

    async def close(self) -> None:
        await self._client.close()

    async def _ready(self) -> discord.Client:
        """A wrong token is tried once: many refusals get the whole address blocked."""
        async with self._logging_in:
            if self._refusal is None and self._client.application is None:
                try:
                    with _errors():
                        await self._client.login(self.options.token.get_secret_value())
                except discord.LoginFailure:
                    self._refusal = "Discord refuses the token: reset it in the developer portal"
        if self._refusal:
            raise RefusedError(self._refusal)
        return self._client

    def _is_judged(self, sent: dict[str, Any]) -> bool:
        own = self._client.user and str(self._client.user.id)
        return (
            sent.get("guild_id") in self.options.servers
            and sent.get("type") in _WRITTEN_TYPES
            and sent["author"]["id"] != own
            and sent["channel_id"] != self.link.notify
        )


def _message(sent: dict[str, Any]) -> Message:
    texts = texts_in({part: sent.get(part) for part in _PARTS}, _TEXTS, _NOT_WRITTEN)
    files = texts_in(sent.get("attachments"), {"filename", "description"})
    edited, author = sent.get("edited_timestamp"), sent["author"]["id"]
    return Message(
        text=one_text(_MARKUP.sub(r"\1", text) for text in (*texts, *files)),
        id=sent["id"],
        channel=sent["channel_id"],
        author=author,
        stamp=datetime.fromisoformat(edited).timestamp() if edited else 0,
        reference={
            "server": sent["guild_id"],
            "channel": sent["channel_id"],
            "message": sent["id"],
            "user": author,
        },
    )


@contextmanager
def _errors() -> Iterator[None]:
    try:
        yield
    except discord.RateLimited as error:
        raise BusyError("Discord limits the rate", error.retry_after) from None
    except discord.HTTPException as error:
        if error.status == 429 or error.status >= 500:
            asked = error.response.headers.get("Retry-After")
            raise BusyError(f"HTTP {error.status}", float(asked) if asked else None) from None
        raise RefusedError(f"Discord says: {error.text}") from None
