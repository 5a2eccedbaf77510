"""Discord servers, through the gateway."""

import asyncio
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

import discord
from pydantic import Field, SecretStr, field_validator

from moderation.domain.errors import cause_of
from moderation.domain.platforms import (
    FOREVER,
    Ability,
    Adapter,
    BusyError,
    Link,
    Message,
    Options,
    Reference,
    RefusedError,
)

from .calls import checked_proxy, proxy_for
from .events import Buffer, Lookup, read_each
from .reading.discord import read, read_title

_MESSAGE_EVENTS = ("MESSAGE_CREATE", "MESSAGE_UPDATE")
_THREAD_TYPES = (10, 11, 12)
# Without Manage Threads, the gateway sends nothing from a private thread.
_PERMISSIONS = {
    "view_channel": "View Channels",
    "send_messages": "Send Messages",
    "manage_messages": "Manage Messages",
    "manage_threads": "Manage Threads",
    "moderate_members": "Moderate Members",
}
_LONGEST_MUTE = timedelta(days=28, minutes=-1)
_INTENT = "switch on Message Content Intent, on the bot's page in Discord's developer portal"


class DiscordOptions(Options, frozen=True):
    token: SecretStr
    servers: frozenset[str] = Field(min_length=1)  # anyone may be able to invite the bot to theirs
    proxy: SecretStr | None = None

    @field_validator("proxy")
    @classmethod
    def _known_proxy(cls, proxy: SecretStr) -> SecretStr:
        return checked_proxy(proxy, "http")


class Discord(Adapter[DiscordOptions]):
    options_type = DiscordOptions
    abilities = frozenset({Ability.REMOVE, Ability.MUTE, Ability.NOTIFY})

    def __init__(self, options: DiscordOptions, link: Link) -> None:
        super().__init__(options, link)
        intents = discord.Intents(guilds=True, guild_messages=True, message_content=True)
        # The SDK's ordinary events leave out edits of messages that it has not cached.
        self._client = discord.Client(
            intents=intents,
            max_messages=None,
            max_ratelimit_timeout=30,
            enable_debug_events=True,
            proxy=proxy_for(discord.http.Route.BASE, options.proxy),
        )
        # It would hang up over a message that does not fit its types, and miss the next ones.
        for kind in _MESSAGE_EVENTS:
            del self._client._connection.parsers[kind]
        self._client.event(self.on_socket_raw_receive)
        self._client.event(self.on_disconnect)
        self._buffer = Buffer(link)
        self._logging_in = asyncio.Lock()
        self._refusal: str | None = None
        self._parents: Lookup[str, str | None] = Lookup(self._fetch_parent, None)
        self._roles: Lookup[tuple[str, str], Sequence[Any]] = Lookup(self._fetch_roles, ())

    async def on_socket_raw_receive(self, frame: str) -> None:
        event = json.loads(frame)
        if event.get("t"):
            await self._buffer.accept(await read_each([event], self._read))

    async def on_disconnect(self) -> None:
        self.link.lost("the connection to Discord's gateway was lost")

    async def listen(self) -> None:
        client = await self._ready()
        try:
            await client.connect()
        except discord.PrivilegedIntentsRequired:
            raise RefusedError(_INTENT) from None
        except discord.ConnectionClosed as error:
            raise RefusedError(f"Discord's gateway refuses the bot ({error.code})") from None
        except Exception as error:
            # The SDK reconnects by itself, but trips if its very first attempt fails.
            if client.ws:
                await client.ws.close()
            raise BusyError(f"Discord's gateway cannot be reached ({cause_of(error)})") from None

    async def remove(self, references: Sequence[Reference]) -> None:
        client, last = await self._ready(), references[-1]
        with _errors(), suppress(discord.NotFound):
            if "message" in last:
                await client.http.delete_message(last["channel"], last["message"])
            else:
                # Deleting a thread for its title would take what others wrote in it.
                await client.http.edit_channel(last["channel"], name="Title removed")

    async def restricted_until(self, reference: Reference) -> datetime | None:
        client = await self._ready()
        with _errors(), suppress(discord.NotFound):
            member = await client.http.get_member(reference["server"], reference["user"])
            end = member.get("communication_disabled_until")
            return datetime.fromisoformat(end) if end else None
        return FOREVER  # they have left or been banned

    async def mute(self, reference: Reference, until: datetime | None) -> datetime | None:
        client = await self._ready()
        end = until and min(until, datetime.now(UTC) + _LONGEST_MUTE)
        with _errors():
            await client.http.edit_member(
                reference["server"],
                reference["user"],
                communication_disabled_until=end and end.isoformat(),
            )
        return end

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
            lacking = [name for key, name in _PERMISSIONS.items() if not getattr(rights, key)]
            if lacking and not rights.administrator:
                problems.append(f"invite the bot to {server} with {', '.join(lacking)}")
            if server in granted and client.user and not client.user.mfa_enabled:
                with _errors():
                    if (await client.http.get_guild(server))["mfa_level"]:
                        problems.append(
                            f"{server} needs two-factor authentication of the bot's owner"
                        )
        return problems

    async def close(self) -> None:
        self._buffer.close()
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

    async def _read(self, event: dict[str, Any]) -> Message | None:
        kind, sent = event["t"], event["d"]
        is_title = kind == "THREAD_CREATE" and sent.get("newly_created")
        if not (is_title or kind in _MESSAGE_EVENTS):
            return None
        if sent.get("guild_id") not in self.options.servers:
            return None
        own = self._client.user and str(self._client.user.id)
        if (sent["owner_id"] if is_title else sent["author"]["id"]) == own:
            return None
        message = read_title(sent) if is_title else read(sent)
        if message is None:
            return None
        channel = await self._parents(message.channel) or message.channel
        if self.link.notify in (channel, message.channel):
            return None
        return replace(message, channel=channel, by_admin=await self._is_admin(message, sent))

    async def _is_admin(self, message: Message, sent: dict[str, Any]) -> bool:
        """Those whom Discord's own AutoMod exempts."""
        server, user = message.reference["server"], message.reference["user"]
        guild = self._client.get_guild(int(server))
        if guild is None or user == sent.get("webhook_id"):
            return False
        member = sent.get("member") if sent.get("author", {}).get("id") == user else None
        ids = member["roles"] if member else await self._roles((server, user))
        rights = [role.permissions for role in map(guild.get_role, map(int, ids)) if role]
        return guild.owner_id == int(user) or any(r.administrator or r.manage_guild for r in rights)

    async def _fetch_parent(self, channel: str) -> str | None:
        """A thread comes under its channel's policy."""
        if known := self._client.get_channel(int(channel)):
            return str(known.parent_id) if isinstance(known, discord.Thread) else None
        found: Any = await self._client.http.get_channel(channel)
        return found["parent_id"] if found["type"] in _THREAD_TYPES else None

    async def _fetch_roles(self, member: tuple[str, str]) -> Sequence[Any]:
        return (await self._client.http.get_member(*member))["roles"]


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
