"""Matrix rooms, as an application service, and before delivery through synapse-http-antispam."""

import asyncio
import json
import logging
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple
from urllib.parse import quote

from cachetools import LRUCache
from pydantic import Field, HttpUrl, SecretStr

from moderation.domain.attachments import Location
from moderation.domain.errors import cause_of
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
    Reply,
)

from .calls import Calls, bearer
from .events import Lookup, read_each
from .reading.matrix import latest_of, mentioned_in, original_of, read, redacted_by
from .signatures import require_secret

_CHECK_SECONDS = 2  # the sender waits meanwhile
_FETCH_SECONDS = 10
_EDITS_KEPT = 50_000
_REFUSAL = Reply(403, {"errcode": "M_FORBIDDEN", "error": "This message breaks the room's rules."})

logger = logging.getLogger(__name__)


class MatrixOptions(Options, frozen=True):
    server: HttpUrl
    user: str = Field(pattern=r"^@.+:.+$")
    as_token: SecretStr
    hs_token: SecretStr = Field(min_length=16)
    id: str = "moderation"  # the registration's


class _Edit(NamedTuple):
    original: str
    sender: str


class _Power(NamedTuple):
    levels: dict[str, Any]
    creators: Sequence[str] = ()  # from room version 12, they outrank everyone and are not listed

    def of(self, user: str) -> float:
        listed = self.levels.get("users", {}).get(user, self.levels.get("users_default", 0))
        return math.inf if user in self.creators else int(listed)

    @property
    def to_remove(self) -> int:
        """It takes the right to redact others' events, and the right to send a redaction."""
        default = self.levels.get("events_default", 0)
        to_send = self.levels.get("events", {}).get("m.room.redaction", default)
        return max(int(self.levels.get("redact", 50)), int(to_send))

    def moderates(self, user: str) -> bool:
        """Some rooms let everyone redact, which makes no moderator of them."""
        return self.of(user) >= max(50, self.of("") + 1)


class Matrix(Adapter[MatrixOptions]):
    options_type = MatrixOptions
    abilities = frozenset({Ability.REMOVE, Ability.NOTIFY})
    largest_hook = 32 << 20  # a hundred events of 64 KB, with every character escaped

    def __init__(self, options: MatrixOptions, link: Link) -> None:
        super().__init__(options, link)
        self._call = Calls(bearer(options.as_token))
        self._rooms: Lookup[None, frozenset[str]] = Lookup(self._joined, frozenset())
        self._power = Lookup(self._fetch_power, _Power({}))
        self._names: Lookup[tuple[str, str], str | None] = Lookup(self._fetch_name, None)
        self._upgrades: dict[str, str] = {}  # each new room that is yet to be joined, and its old
        # Once an edit is redacted, the homeserver no longer says what it edited.
        self._edits: LRUCache[str, _Edit] = LRUCache(_EDITS_KEPT)
        self._highest_stamps: LRUCache[_Edit, float] = LRUCache(_EDITS_KEPT)

    def admit(self, headers: Mapping[str, str]) -> bool:
        require_secret(headers.get("authorization"), bearer(self.options.hs_token)["Authorization"])
        return True

    async def receive(self, hook: Hook) -> dict[str, Any] | Reply:
        self.admit(hook.headers)
        try:
            # A new thread's stack has room for whatever depth the homeserver's had.
            sent = await asyncio.to_thread(json.loads, hook.body)
        except (ValueError, RecursionError):
            # Any error would have the homeserver send this again, and nothing later.
            await self.link.accept([Message(text="")])
            return {}
        if hook.path.strip("/") == "ping":
            return {"id": sent["id"], "status": "ok"}
        if hook.path.strip("/") == "check_event_for_spam":
            return _REFUSAL if await self._refuses(sent) else {}
        events = sent.get("events", ())
        await read_each(events, self._follow)
        await self.link.accept(await read_each(events, self._delivered))
        return {}

    async def listen(self) -> None:
        """A room may have been upgraded before the bot was last started."""
        with suppress(RefusedError):
            await self._find_upgrades()

    async def probe(self) -> None:
        await self._ping()
        if problems := await self._follow_upgrades():
            raise RefusedError(problems[0])

    async def fetch_picture(self, location: Location) -> bytes:
        """Only the homeserver is asked. It may redirect to its storage, which gets no token."""
        url = self._url("v1", "media", "download", location["server"], location["media"])
        return await self._call.picture(url, allow_redirects=True)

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
        rooms = await self._joined()
        problems = [] if rooms else [f"invite {user} to a room, while the service runs"]
        if rooms and self.link.notify not in (None, *rooms):
            problems.append(f"invite {user} to {self.link.notify}, the room for notices")
        try:
            await self._ping()
        except BusyError as error:
            problems.append(str(error))
        try:
            await self._ask("GET", "media", "config", api="v1")
        except RefusedError as refusal:
            problems.append(f"pictures need a homeserver with Matrix 1.11's media ({refusal})")
        old = await self._find_upgrades()
        problems += [self._upgraded(new) for new in self._upgrades]
        for room in sorted(rooms - old - {self.link.notify}):
            power = await self._fetch_power(room)
            if power.of(user) < (needed := power.to_remove):
                problems.append(f"give {user} power level {needed} in {room}, to remove messages")
            with suppress(RefusedError):
                await self._state(room, "m.room.encryption")
                problems.append(f"{room} is encrypted, so its messages cannot be read")
        return problems

    async def close(self) -> None:
        await self._call.close()

    async def _refuses(self, sent: Any) -> bool:
        """Whatever goes wrong lets the message through, to be judged once it is delivered.

        So does another server's: refusing it would hide it here alone, and from the bot too.
        """
        try:
            async with asyncio.timeout(_CHECK_SECONDS):
                event = sent["event"]
                if not (self._is_local(event) and event["room_id"] in await self._rooms(None)):
                    return False
                message = await self._read(event)
                # It never reaches the room: there is nothing to redact, and it edits nothing.
                own = f"{event['sender']} {event['event_id']} refused"
                return bool(
                    message and await self.link.refuses(replace(message, id=own, reference={}))
                )
        except Exception as error:
            logger.warning("a message went through unchecked: %s", cause_of(error))
            return False

    async def _read(self, event: dict[str, Any]) -> Message | None:
        room, sender = event["room_id"], event["sender"]
        if sender == self.options.user or room == self.link.notify:
            return None
        users = mentioned_in(event)
        names = await asyncio.gather(*(self._names((room, user)) for user in users))
        if (message := read(event, dict(zip(users, names, strict=True)))) is None:
            return None
        power, name = await asyncio.gather(self._power(room), self._names((room, sender)))
        return replace(message, author_name=name, by_admin=power.moderates(sender))

    async def _delivered(self, event: dict[str, Any]) -> Message | None:
        is_redaction = event["type"] == "m.room.redaction" and event["sender"] != self.options.user
        return await (self._uncovered(event) if is_redaction else self._read(event))

    async def _uncovered(self, redaction: dict[str, Any]) -> Message | None:
        """Redacting an edit brings an earlier text back, which is then the latest edit."""
        if (edit := self._edits.get(redacted_by(redaction))) is None:
            return None
        async with asyncio.timeout(_FETCH_SECONDS):
            original = await self._ask("GET", "rooms", redaction["room_id"], "event", edit.original)
        if original["sender"] != edit.sender or not original["content"]:
            return None
        message = await self._read(latest_of(original))
        # The redaction's own time could be far ahead, and later edits would then seem outdated.
        return message and replace(message, stamp=self._highest_stamps[edit])

    async def _follow(self, event: dict[str, Any]) -> None:
        """Keep up with a room's state, and with its edits."""
        room, kind, key = event["room_id"], event["type"], event.get("state_key")
        if original := original_of(event):
            edit = self._edits[event["event_id"]] = _Edit(original, event["sender"])
            highest = self._highest_stamps.get(edit, 1)
            self._highest_stamps[edit] = max(highest, event["origin_server_ts"])
        if kind == "m.room.power_levels":
            self._power.expire(room)
        elif kind == "m.room.tombstone" and key == "":
            self._upgrades[str(event["content"]["replacement_room"])] = room
            await self._follow_upgrades()
        elif kind == "m.room.member" and key is not None:
            self._names.expire((room, key))
            if key == self.options.user:
                membership = event["content"].get("membership")
                # Only from its own server, or anyone could fill our queue from a room of theirs.
                if membership == "invite" and self._is_local(event):
                    await self._ask("POST", "rooms", room, "join", json={})
                elif membership in ("leave", "ban"):
                    self._upgrades = {n: old for n, old in self._upgrades.items() if old != room}
                self._rooms.expire(None)

    def _is_local(self, event: dict[str, Any]) -> bool:
        return str(event["sender"]).partition(":")[2] == self.options.user.partition(":")[2]

    async def _find_upgrades(self) -> set[str]:
        """Returns the rooms that have been replaced."""
        rooms, old = await self._joined(), set()
        for room in rooms:
            with suppress(RefusedError, KeyError):
                new = (await self._state(room, "m.room.tombstone"))["replacement_room"]
                old.add(room)
                if new not in rooms:
                    self._upgrades[str(new)] = room
        return old

    async def _follow_upgrades(self) -> list[str]:
        """Returns what to fix about the rooms that would not let the bot in."""
        for new, old in list(self._upgrades.items()):
            with suppress(RefusedError, BusyError):
                tombstone = await self._state(old, "m.room.tombstone", format="event")
                via = tombstone.get("sender", self.options.user).partition(":")[2]
                await self._ask("POST", "join", new, params={"via": via}, json={})
                self._upgrades.pop(new, None)
                self._rooms.expire(None)
        return list(map(self._upgraded, self._upgrades))

    def _upgraded(self, new: str) -> str:
        return f"{self._upgrades[new]} was upgraded: invite {self.options.user} to {new}"

    async def _ping(self) -> None:
        """The homeserver calls us back, and then sends at once what it could not deliver."""
        await self._ask("GET", "account", "whoami")
        try:
            with suppress(RefusedError):  # an older homeserver, or a registration with another id
                await self._ask("POST", "appservice", self.options.id, "ping", api="v1", json={})
        except BusyError as error:
            advice = "start `serve`, and check the registration's `url` and `hs_token`"
            raise BusyError(f"the homeserver cannot reach us ({error}): {advice}") from None

    async def _joined(self, _: None = None) -> frozenset[str]:
        return frozenset((await self._ask("GET", "joined_rooms"))["joined_rooms"])

    async def _fetch_power(self, room: str) -> _Power:
        levels = await self._state(room, "m.room.power_levels")
        created = await self._state(room, "m.room.create", format="event")
        version = (content := created.get("content", {})).get("room_version", "1")
        if not (version.isdecimal() and int(version) >= 12):
            return _Power(levels)
        return _Power(levels, [created["sender"], *content.get("additional_creators", ())])

    async def _fetch_name(self, member: tuple[str, str]) -> str | None:
        name = (await self._state(member[0], "m.room.member", member[1])).get("displayname")
        return name if isinstance(name, str) else None

    async def _state(self, room: str, *path: str, **query: str) -> Any:
        return await self._ask("GET", "rooms", room, "state", *path, params=query)

    def _url(self, api: str, *path: str) -> str:
        parts = "/".join(quote(part, safe="") for part in path)
        return f"{str(self.options.server).rstrip('/')}/_matrix/client/{api}/{parts}"

    async def _ask(self, method: str, *path: str, api: str = "v3", **options: Any) -> Any:
        status, body = await self._call(method, self._url(api, *path), **options)
        if status != 200:
            raise RefusedError(f"Matrix says: {body.get('error', status)}")
        return body
