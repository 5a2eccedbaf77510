"""Discord servers, through the gateway."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

import discord
from discord.utils import snowflake_time, time_snowflake
from pydantic import Field, SecretStr, field_validator

from moderation.domain.attachments import Location
from moderation.domain.deliveries import REMOVED_TITLE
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

from .calls import Calls, checked_proxy, hosted_at, proxy_for
from .events import Lookup, read_each
from .inbox import Inbox
from .reading.discord import RENAMED, caller_of, read, read_title, written_at

_MESSAGE_EVENTS = ("MESSAGE_CREATE", "MESSAGE_UPDATE")
_HEARTBEAT_ACK = 11
_THREAD_TYPES = (10, 11, 12)
_TEXT_TYPE, _NEWS_TYPE = 0, 5
_FORUM_TYPES = (15, 16)  # their last "message" is a thread
_THREAD_IS_ARCHIVED = 50083  # an error's code
_PAGE = 100
_FILE_SERVERS = (
    "https://cdn.discordapp.com/",
    *(f"https://{host}.discordapp.net/" for host in ("media", "images-ext-1", "images-ext-2")),
)
_EDITED_WITHIN = timedelta(hours=1)  # the history is in the order of writing, not of editing
# Without Manage Threads, the gateway sends nothing from a private thread.
_PERMISSIONS = {
    "view_channel": "View Channels",
    "read_message_history": "Read Message History",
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
        for each in (
            self.on_socket_raw_receive,
            self.on_ready,
            self.on_resumed,
            self.on_disconnect,
        ):
            self._client.event(each)
        self._inbox = Inbox(link, self._history)
        self._download = Calls()  # the SDK's own has no limit on size
        self._in_session = False
        self._logging_in = asyncio.Lock()
        self._refusal: str | None = None
        self._parents: Lookup[str, str | None] = Lookup(self._fetch_parent, None)
        self._members: Lookup[tuple[str, str], Any] = Lookup(self._fetch_member, {})

    async def on_socket_raw_receive(self, frame: str) -> None:
        event = json.loads(frame)
        if event.get("t"):
            await self._inbox.accept(await read_each([event], self._read))
        elif event["op"] == _HEARTBEAT_ACK and self._in_session:
            self._inbox.advance()

    async def on_ready(self) -> None:
        """A new session, once the servers' roles have come. Only a resumed one is replayed."""
        self._in_session = True
        self._inbox.note_gap()
        self._inbox.advance()

    async def on_resumed(self) -> None:
        self._in_session = self._client.is_ready()

    async def on_disconnect(self) -> None:
        self._in_session = False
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

    async def fetch_picture(self, location: Location) -> bytes:
        url = hosted_at(location["url"], *_FILE_SERVERS)
        return await self._download.picture(url, proxy=proxy_for(url, self.options.proxy))

    async def remove(self, references: Sequence[Reference]) -> None:
        client, last = await self._ready(), references[-1]
        with _errors(), suppress(discord.NotFound):
            try:
                await self._take_down(last)
            except discord.HTTPException as error:
                if error.code != _THREAD_IS_ARCHIVED:
                    raise
                await client.http.edit_channel(last["channel"], archived=False)
                try:
                    await self._take_down(last)
                finally:
                    with suppress(discord.DiscordException):  # it also closes by itself in time
                        await client.http.edit_channel(last["channel"], archived=True)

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
        self._inbox.close()
        await self._download.close()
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

    async def _take_down(self, reference: Reference) -> None:
        if "message" in reference:
            await self._client.http.delete_message(reference["channel"], reference["message"])
        else:
            await self._client.http.edit_channel(reference["channel"], name=REMOVED_TITLE)

    async def _history(self, since: datetime) -> AsyncIterator[list[Message]]:
        http = self._client.http
        for server in sorted(self.options.servers):
            channels: list[Any] = []
            with suppress(discord.Forbidden, discord.NotFound):  # the bot is not in it
                channels += await http.get_all_guild_channels(server)
                channels += (await http.get_active_threads(server))["threads"]
            for channel in list(channels):
                with suppress(discord.Forbidden, discord.NotFound):
                    async for thread in self._archived(channel, since):
                        channels.append(thread)
            members: dict[str, Any] = {}
            for channel in channels:
                with suppress(discord.Forbidden, discord.NotFound):  # it is hidden, or just deleted
                    async for events in self._missed(channel | {"guild_id": server}, since):
                        for event in events:
                            await self._add_member(event["d"], members)
                        yield await read_each(events, self._read)

    async def _archived(self, channel: Any, since: datetime) -> AsyncIterator[Any]:
        """Its threads that were closed since then, as one's own author can do."""
        http, kind = self._client.http, channel["type"]
        for latest_first, kinds in (
            (http.get_public_archived_threads, (_TEXT_TYPE, _NEWS_TYPE, *_FORUM_TYPES)),
            (http.get_private_archived_threads, (_TEXT_TYPE,)),
        ):
            before, goes_on = None, kind in kinds
            while goes_on:
                page = await latest_first(channel["id"], before, _PAGE)
                recent = [each for each in page["threads"] if _archived_at(each) >= since]
                for thread in recent:
                    before = thread["thread_metadata"]["archive_timestamp"]
                    yield thread
                goes_on = page["has_more"] and 0 < len(recent) == len(page["threads"])

    async def _missed(self, channel: Any, since: datetime) -> AsyncIterator[list[Any]]:
        """A channel's history, as the events that the gateway would have sent."""
        after, last = (
            time_snowflake(since - _EDITED_WITHIN),
            int(channel.get("last_message_id") or 0),
        )
        is_new = channel["type"] in _THREAD_TYPES and snowflake_time(int(channel["id"])) >= since
        while after < last and channel["type"] not in _FORUM_TYPES:
            page: list[Any] = await self._client.http.logs_from(channel["id"], _PAGE, after=after)
            page.sort(key=lambda sent: int(sent["id"]))
            after = int(page[-1]["id"]) if page else last
            # Whoever renamed a thread wrote its present title.
            is_new = is_new and all(sent["type"] != RENAMED for sent in page)
            yield [
                {"t": "MESSAGE_CREATE", "d": sent | {"guild_id": channel["guild_id"]}}
                for sent in page
                if written_at(sent) >= since
            ]
        if is_new:
            yield [{"t": "THREAD_CREATE", "d": channel | {"newly_created": True}}]

    async def _add_member(self, sent: dict[str, Any], known: dict[str, Any]) -> None:
        """The history gives no nickname or roles. A look-up would give up at a rate limit."""
        if "author" in sent and "webhook_id" not in sent:
            if (user := sent["author"]["id"]) not in known:
                known[user] = {"roles": []}
                with suppress(discord.NotFound):
                    known[user] = await self._client.http.get_member(sent["guild_id"], user)
            sent["member"] = known[user]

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
        if "author" in sent:  # it may bring a newer nickname than the look-up has
            self._members.expire((sent["guild_id"], sent["author"]["id"]))
        caller = caller_of(sent)
        calling = await self._members((sent["guild_id"], caller["id"])) if caller else {}
        message = read_title(sent) if is_title else read(sent, calling)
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
        ids = (member or await self._members((server, user))).get("roles", ())
        rights = [role.permissions for role in map(guild.get_role, map(int, ids)) if role]
        return guild.owner_id == int(user) or any(r.administrator or r.manage_guild for r in rights)

    async def _fetch_parent(self, channel: str) -> str | None:
        """A thread comes under its channel's policy."""
        if known := self._client.get_channel(int(channel)):
            return str(known.parent_id) if isinstance(known, discord.Thread) else None
        found: Any = await self._client.http.get_channel(channel)
        return found["parent_id"] if found["type"] in _THREAD_TYPES else None

    async def _fetch_member(self, member: tuple[str, str]) -> Any:
        return await self._client.http.get_member(*member)


def _archived_at(thread: Any) -> datetime:
    return datetime.fromisoformat(thread["thread_metadata"]["archive_timestamp"])


@contextmanager
def _errors() -> Iterator[None]:
    try:
        yield
    except discord.RateLimited as error:
        # One route's limit. The SDK sits out the global one, and a ban is a plain 429, as below.
        raise BusyError("Discord limits the rate", error.retry_after, alone=True) from None
    except discord.HTTPException as error:
        if error.status == 429 or error.status >= 500:
            asked = error.response.headers.get("Retry-After")
            raise BusyError(f"HTTP {error.status}", float(asked) if asked else None) from None
        raise RefusedError(f"Discord says: {error.text}") from None
