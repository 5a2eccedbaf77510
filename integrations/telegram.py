"""Telegram groups, by polling or by webhook."""

import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import aclosing, contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

from aiogram import Bot, exceptions
from aiogram.client.session.aiohttp import AiohttpSession
from aiogram.client.telegram import TelegramAPIServer
from aiogram.methods import GetChat, GetUpdates
from aiogram.types import ChatMemberBanned, ChatMemberRestricted, ChatPermissions
from aiogram.utils.token import TokenValidationError, validate_token
from pydantic import Field, SecretStr, field_validator

from moderation.domain.attachments import Location
from moderation.domain.deliveries import REMOVED_TITLE
from moderation.domain.errors import TooSoonError, cause_of
from moderation.domain.pictures import MAX_PICTURE_BYTES
from moderation.domain.platforms import (
    FOREVER,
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

from .calls import checked_proxy, proxy_for
from .events import Lookup, read_each
from .reading.telegram import read
from .signatures import require_secret

_UPDATES = ["message", "edited_message"]
_POLL_SECONDS = 30
_RETRY_SECONDS = 5
_RECENT = timedelta(minutes=5)
# Under 30 seconds or over 366 days, Telegram makes a restriction permanent.
_SHORTEST_MUTE, _LONGEST_MUTE = timedelta(minutes=1), timedelta(days=365)
_SUPERGROUPS = -(10**12)  # their ids lie below it

logger = logging.getLogger(__name__)


class _RawUpdates(GetUpdates):
    """One update of a kind that the SDK does not know must not hide its whole batch."""

    __returning__ = list[dict[str, Any]]


class _RawChat(GetChat):
    """Its pinned message may be of a kind that the SDK does not know."""

    __returning__ = dict[str, Any]


class TelegramOptions(Options, frozen=True):
    token: SecretStr
    groups: frozenset[int] = frozenset()
    secret: SecretStr | None = Field(None, min_length=16)  # with it, updates come by webhook
    server: str = "https://api.telegram.org"
    proxy: SecretStr | None = None

    @field_validator("proxy")
    @classmethod
    def _known_proxy(cls, proxy: SecretStr) -> SecretStr:
        return checked_proxy(proxy, "http", "socks4", "socks5")

    @field_validator("token")
    @classmethod
    def _well_formed(cls, token: SecretStr) -> SecretStr:
        try:
            validate_token(token.get_secret_value())
        except TokenValidationError:
            raise ValueError("should be the token from @BotFather, as 123456:ABC...") from None
        return token


class Telegram(Adapter[TelegramOptions]):
    options_type = TelegramOptions
    abilities = frozenset({Ability.REMOVE, Ability.MUTE, Ability.NOTIFY})

    def __init__(self, options: TelegramOptions, link: Link) -> None:
        super().__init__(options, link)
        proxy = proxy_for(options.server, options.proxy)
        session = AiohttpSession(proxy, api=TelegramAPIServer.from_base(options.server))
        self._bot = Bot(options.token.get_secret_value(), session)
        self._admins = Lookup(self._admins_of, frozenset[int]())
        self._chats: Lookup[int, Any] = Lookup(self._chat, {})
        # A group gets a new id when it becomes a supergroup, which a changed setting can cause.
        self._groups = set(options.groups)
        self._may_have_moved = {group for group in options.groups if group > _SUPERGROUPS}

    def admit(self, headers: Mapping[str, str]) -> bool:
        if secret := self.options.secret:
            sent = headers.get("x-telegram-bot-api-secret-token")
            require_secret(sent, secret.get_secret_value())
        return secret is not None

    async def receive(self, hook: Hook) -> None:
        if self.options.secret is None:
            await super().receive(hook)
        self.admit(hook.headers)
        try:
            await self._accept([json.loads(hook.body)])
        except (BusyError, RefusedError, TimeoutError) as error:
            raise TooSoonError(cause_of(error), _RETRY_SECONDS) from None

    async def listen(self) -> None:
        with _errors():
            if secret := self.options.secret:
                await self._bot.set_webhook(
                    self.link.hook_url,
                    secret_token=secret.get_secret_value(),
                    allowed_updates=_UPDATES,
                )
                return
            await self._bot.delete_webhook()
            offset = None
            while True:
                asked = _RawUpdates(offset=offset, timeout=_POLL_SECONDS, allowed_updates=_UPDATES)
                updates: Any = await self._bot(asked, _POLL_SECONDS + 10)
                # A higher offset confirms these, so they are stored first.
                await self._accept(updates)
                offset = updates[-1]["update_id"] + 1 if updates else offset

    async def probe(self) -> None:
        with _errors():
            hook = await self._bot.get_webhook_info()
        failed = hook.last_error_date
        if hook.url != self.link.hook_url:
            await self.listen()
        elif hook.pending_update_count and failed and datetime.now(UTC) - failed < _RECENT:
            raise BusyError(f"Telegram cannot reach the webhook: {hook.last_error_message}")

    async def fetch_picture(self, location: Location) -> bytes:
        with _errors():
            file = await self._bot.get_file(location["file_id"])
        # It holds the token, and so do the errors of this download, which are never shown.
        url, content = (
            self._bot.session.api.file_url(self._bot.token, str(file.file_path)),
            bytearray(),
        )
        async with aclosing(self._bot.session.stream_content(url)) as chunks:
            async for chunk in chunks:
                content += chunk
                if len(content) > MAX_PICTURE_BYTES:
                    break
        return bytes(content[: MAX_PICTURE_BYTES + 1])

    async def remove(self, references: Sequence[Reference]) -> None:
        last = references[-1]
        # A topic has the id of the notice of its creation, which cannot be deleted.
        if last["message"] != last.get("topic"):
            with _errors("message to delete not found"):
                await self._bot.delete_message(last["chat"], last["message"])
        if "topic" in last:
            with _errors("TOPIC_NOT_MODIFIED", "TOPIC_ID_INVALID"):
                await self._bot.edit_forum_topic(last["chat"], last["topic"], REMOVED_TITLE)

    async def restricted_until(self, reference: Reference) -> datetime | None:
        if reference["user"] is None:
            raise RefusedError(
                "it was posted in a channel's name, which cannot be muted for a time"
            )
        with _errors():
            member = await self._bot.get_chat_member(reference["chat"], reference["user"])
        if not isinstance(member, ChatMemberBanned | ChatMemberRestricted):
            return None
        if isinstance(member, ChatMemberRestricted) and member.can_send_messages:
            # Captcha bots leave those who pass "restricted", to what everyone may do.
            everyones = (await self._chat(reference["chat"]))["permissions"]
            if all(getattr(member, right, True) for right, held in everyones.items() if held):
                return None
            raise RefusedError("an admin has restricted them in part, which a mute would undo")
        return member.until_date if member.until_date.timestamp() > 0 else FOREVER

    async def mute(self, reference: Reference, until: datetime | None) -> datetime | None:
        rights = ChatPermissions.model_validate(
            dict.fromkeys(ChatPermissions.model_fields, not until)
        )
        now = datetime.now(UTC)
        end = until and min(max(until, now + _SHORTEST_MUTE), now + _LONGEST_MUTE)
        with _errors():
            await self._bot.restrict_chat_member(
                reference["chat"], reference["user"], rights, until_date=end
            )
        return end

    async def notify(self, text: str, key: str) -> None:
        with _errors():
            await self._bot.send_message(str(self.link.notify), text, parse_mode=None)

    async def check(self) -> list[str]:
        with _errors():
            me = await self._bot.get_me()
            problems = [] if self.options.groups else ["list your chats' ids under `groups`"]
            for chat in self.options.groups:
                if chat > _SUPERGROUPS and (new := await self._successor_of(chat)):
                    problems.append(f"{chat} has become a supergroup: list {new} in its place")
                    continue
                member = await self._bot.get_chat_member(chat, me.id)
                is_forum = (await self._chat(chat)).get("is_forum")
                problems += [
                    f"make the bot an admin of {chat}, with the right to {words}"
                    for right, words in (
                        ("can_delete_messages", "delete messages"),
                        ("can_restrict_members", "ban users"),
                        *([("can_manage_topics", "manage topics")] if is_forum else []),
                    )
                    if not getattr(member, right, False)
                ]
            if self.link.notify:
                await self._bot.get_chat(self.link.notify)
            if self.options.secret and not self.link.hook_url.startswith("https:"):
                problems.append("a webhook needs an https public_url; without `secret` it polls")
        return problems

    async def close(self) -> None:
        await self._bot.session.close()

    async def _accept(self, updates: Sequence[Any]) -> None:
        """Until it knows which chats are ours it raises, and Telegram keeps the updates."""
        for group in list(self._may_have_moved):
            with _errors():
                self._groups.add(await self._successor_of(group) or group)
            self._may_have_moved.discard(group)
        await self.link.accept(await read_each(updates, self._read))

    async def _read(self, update: dict[str, Any]) -> Message | None:
        sent = next((update[kind] for kind in _UPDATES if kind in update), None)
        if sent is None:
            return None
        chat = sent["chat"]["id"]
        if sent.get("migrate_from_chat_id", chat) in self._groups:
            self._groups.add(sent.get("migrate_to_chat_id", chat))
        if str(chat) == self.link.notify or chat not in self._groups:
            self._note_stranger(sent["chat"])
            return None
        message = read(sent, update["update_id"])
        if message and await self._is_admin(message, chat):
            return replace(message, by_admin=True)
        return message

    async def _is_admin(self, message: Message, chat: int) -> bool:
        if (user := message.reference["user"]) is not None:
            return user in await self._admins(chat)
        # A channel's owner answers in its discussion group under the channel's name.
        return message.author == str((await self._chats(chat)).get("linked_chat_id"))

    async def _successor_of(self, group: int) -> int | None:
        """Only a call that writes is sure to be told. No message has the id 0."""
        try:
            with suppress(exceptions.TelegramBadRequest, exceptions.TelegramForbiddenError):
                await self._bot.delete_message(group, 0)
        except exceptions.TelegramMigrateToChat as moved:
            return moved.migrate_to_chat_id
        return None

    async def _chat(self, chat: int) -> Any:
        with _errors():
            return await self._bot(_RawChat(chat_id=chat))

    async def _admins_of(self, chat: int) -> frozenset[int]:
        admins = await self._bot.get_chat_administrators(chat, return_bots=True)
        return frozenset(each.user.id for each in admins)

    def _note_stranger(self, chat: dict[str, Any]) -> None:
        """Anyone can add a bot to their own group, and must not get into our queue by it."""
        if chat["type"] != "private" and str(chat["id"]) != self.link.notify:
            _log_once(chat["id"])


@lru_cache(1024)
def _log_once(chat: int) -> None:
    logger.warning("Telegram chat %d is not judged; add it to `groups` if it is yours", chat)


@contextmanager
def _errors(*harmless: str) -> Iterator[None]:
    try:
        yield
    except exceptions.TelegramRetryAfter as error:
        raise BusyError("Telegram limits the rate", error.retry_after) from None
    except exceptions.TelegramConflictError:
        raise BusyError("another program polls with this token") from None
    except (exceptions.TelegramNetworkError, exceptions.TelegramServerError) as error:
        if "timeout" in error.message:
            raise TimeoutError from None
        raise BusyError("Telegram cannot be reached") from None
    except exceptions.TelegramAPIError as error:
        if not any(each in error.message for each in harmless):
            raise RefusedError(f"Telegram says: {error.message}") from None
