"""QQ groups, through a OneBot 11 implementation over HTTP."""

import asyncio
import json
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from cachetools import TTLCache
from pydantic import Field, HttpUrl, SecretStr

from moderation.domain.attachments import Attachment, Location
from moderation.domain.chat_text import one_text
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

from .calls import Calls, bearer, hosted_at
from .events import Lookup, moment, read_each
from .histories import Histories
from .inbox import Inbox
from .reading.qq import card_texts, forwarded, pictures_in, segments_of
from .signatures import require_signature

_FORWARDS_OPENED = 10
_FORWARD_SECONDS = 5
_LONGEST_MUTE = 30 * 24 * 60 - 1  # minutes
_ATTACHMENTS = {"image", "video", "record", "file"}
_FILE_SERVERS = tuple(
    f"{scheme}://{host}/"
    for scheme in ("https", "http")
    for host in ("multimedia.nt.qq.com.cn", "gchat.qpic.cn", "c2cpicdw.qpic.cn", "gxh.vip.qq.com")
)
_FIRST_PAGE, _PAGE = 20, 200
_MOST_RECALLED = 5000  # NapCat can remove no message but the last so many that it has handled


class QqOptions(Options, frozen=True):
    server: HttpUrl
    secret: SecretStr = Field(min_length=16)
    token: SecretStr | None = None
    groups: frozenset[int] = Field(min_length=1)  # the account may be in others too


class Qq(Adapter[QqOptions]):
    options_type = QqOptions
    abilities = frozenset({Ability.REMOVE, Ability.MUTE, Ability.NOTIFY})
    mute_precision = timedelta(seconds=45)  # it takes whole minutes, and counts by its own clock

    def __init__(self, options: QqOptions, link: Link) -> None:
        super().__init__(options, link)
        self._call = Calls(bearer(options.token))
        self._download = Calls()  # without the token
        self._inbox = Inbox(link, self._history)
        self._histories = Histories(self._written, self._read, _identity)
        self._uploads: TTLCache[tuple[int, int, str], str] = TTLCache(1000, 30)
        self._members: Lookup[tuple[int, int], Any] = Lookup(self._fetch_member, {})

    async def receive(self, hook: Hook) -> None:
        """It answers nothing, since OneBot would take JSON for a command."""
        require_signature(hook.headers.get("x-signature"), self.options.secret, hook.body, "sha1")
        sent = json.loads(hook.body)
        if await self._inbox.accept(await read_each([sent], self._read)):
            self._histories.note_accepted(sent)

    async def listen(self) -> None:
        self._inbox.advance()

    async def probe(self) -> None:
        await self._require_online()
        self._inbox.review()

    async def fetch_picture(self, location: Location) -> bytes:
        """`get_image` would give only a path on the implementation's own machine."""
        if "file" in location:
            # QQ itself names the server, which differs by region.
            url = (await self._ask("get_group_file_url", **location["file"]))["url"]
        else:
            url = hosted_at(location["url"], *_FILE_SERVERS)
        return await self._download.picture(url)

    async def remove(self, references: Sequence[Reference]) -> None:
        last = references[-1]
        if "file" in last:
            await self._ask("delete_group_file", group_id=last["group"], **last["file"])
        else:
            await self._ask("delete_msg", message_id=last["message"])

    async def restricted_until(self, reference: Reference) -> datetime | None:
        if reference["user"] is None:
            raise RefusedError("it was posted anonymously, so nobody can be muted")
        member = await self._ask("get_group_member_info", **_member(reference), no_cache=True)
        return moment(member.get("shut_up_timestamp"))

    async def mute(self, reference: Reference, until: datetime | None) -> datetime | None:
        now = datetime.now(UTC)
        left = max(1, round((until - now) / timedelta(minutes=1))) if until else 0
        seconds = 60 * min(left, _LONGEST_MUTE)
        await self._ask("set_group_ban", **_member(reference), duration=seconds)
        return until and now + timedelta(seconds=seconds)

    async def notify(self, text: str, key: str) -> None:
        group = int(str(self.link.notify))
        await self._ask("send_group_msg", group_id=group, message=text, auto_escape=True)

    async def check(self) -> list[str]:
        await self._require_online()
        user, problems = (await self._ask("get_login_info"))["user_id"], []
        for group in sorted(self.options.groups):
            member = await self._ask("get_group_member_info", group_id=group, user_id=user)
            if member["role"] == "member":
                problems.append(f"make {user} an admin of group {group}")
            try:
                await self._ask("get_group_msg_history", group_id=group, count=1)
            except RefusedError as refusal:
                problems.append(
                    f"group {group} cannot be caught up on ({refusal}): "
                    "run NapCat, and write something there if it is empty"
                )
        return problems

    async def close(self) -> None:
        self._inbox.close()
        await self._call.close()
        await self._download.close()

    async def _require_online(self) -> None:
        if (await self._ask("get_status")).get("online") is False:
            raise BusyError("the QQ account is offline: sign it in again")

    async def _history(self, since: datetime) -> AsyncIterator[list[Message]]:
        await self._require_online()
        async for messages in self._histories.read(sorted(self.options.groups), since):
            yield messages

    async def _written(self, group: int, since: float) -> list[Any]:
        """Oldest first. The action is NapCat's: each page ends at the message that it is given."""
        found: list[Any] = []
        where: dict[str, Any] = {"count": _FIRST_PAGE}
        is_first = True
        while len(found) < _MOST_RECALLED and not (found and found[0]["time"] < since):
            answer = await self._ask(
                "get_group_msg_history", group_id=group, parse_mult_msg=False, **where
            )
            known = set(map(_identity, found))
            if page := [each for each in answer["messages"] if _identity(each) not in known]:
                found = sorted(page + found, key=lambda sent: sent["time"])
                where = {"message_seq": found[0]["message_id"], "reverseOrder": True}
            elif not is_first:
                break
            # NapCat counts notices and leaves them out, so a short page can be empty.
            where["count"], is_first = _PAGE, False
        return [sent for sent in found if sent["time"] >= since]

    async def _read(self, sent: dict[str, Any]) -> Message | None:
        group, user = sent.get("group_id"), sent.get("user_id", 0)
        if group not in self.options.groups or str(group) == self.link.notify:
            return None
        if user == sent["self_id"] or sent.get("sub_type") == "notice":
            return None
        # A private chat that a member starts from a group has that group's id.
        if sent.get("message_type") == "private":
            return None
        if sent.get("notice_type") == "group_upload":
            file = sent["file"]
            named = {"file_id": file["id"], "busid": file.get("busid")}
            message: Any = [{"type": "file", "data": named | {"name": file["name"]}}]
            number, sender = file["id"], await self._members((group, user))
            where = {"file": named}
        elif sent["post_type"] == "message":
            message, number, sender = sent["message"], sent["message_id"], sent.get("sender") or {}
            where = {"message": number}
            if "role" not in sender and not sent.get("anonymous"):  # as in the history
                sender = await self._members((group, user)) | sender
        else:
            return None
        segments = list(segments_of(message))
        kinds, anonymous = {kind for kind, _ in segments}, sent.get("anonymous")
        texts, pictures = await self._contents(message, group)
        text = one_text(texts)
        # NapCat tells of an upload twice, in a message and in a notice.
        form = sent["post_type"]
        if "file" in kinds and self._uploads.setdefault((group, user, text), form) != form:
            return None
        # The two share only the file's id, and after a restart the history brings the message.
        upload = next((data.get("file_id") for kind, data in segments if kind == "file"), None)
        return Message(
            text=text,
            # Message ids have 32 bits, and come round again.
            id=f"{user} {upload}" if upload else f"{number} {sent['time']}",
            channel=str(group),
            # All who write anonymously share one `user_id`.
            author=f"anonymous {anonymous['id']}" if anonymous else str(user),
            author_name=None if anonymous else sender.get("card") or sender.get("nickname"),
            by_admin=sender.get("role") in ("owner", "admin"),
            sent_at=moment(sent["time"]),
            mentions=len({str(data.get("qq")) for kind, data in segments if kind == "at"}),
            has_attachment=not _ATTACHMENTS.isdisjoint(kinds),
            pictures=pictures,
            reference={"group": group, "user": None if anonymous else user, **where},
        )

    async def _fetch_member(self, member: tuple[int, int]) -> Any:
        return await self._ask("get_group_member_info", group_id=member[0], user_id=member[1])

    async def _contents(self, message: Any, group: int) -> tuple[list[str], list[Attachment]]:
        """A forward that cannot be opened must not keep the rest from being judged."""
        pictures: list[Attachment] = []
        texts, waiting, opened = [], [message], 0
        for each in waiting:
            segments = list(segments_of(each))
            pictures += pictures_in(segments, group)
            texts.append(
                "".join(str(data.get("text", "")) for kind, data in segments if kind == "text")
            )
            for kind, data in segments:
                if kind in ("node", "forward") and data.get("content"):
                    waiting += (
                        forwarded(data["content"]) if kind == "forward" else [data["content"]]
                    )
                elif kind == "forward" and (opened := opened + 1) <= _FORWARDS_OPENED:
                    with suppress(RefusedError, BusyError, TimeoutError):
                        asked = self._ask("get_forward_msg", id=data["id"], message_id=data["id"])
                        async with asyncio.timeout(_FORWARD_SECONDS):
                            found = await asked
                        waiting += forwarded(found.get("message") or found.get("messages") or ())
                else:
                    texts += card_texts(kind, data)
        return texts, pictures

    async def _ask(self, action: str, **parameters: Any) -> Any:
        url = f"{str(self.options.server).rstrip('/')}/{action}"
        status, body = await self._call("POST", url, json=parameters)
        # 1 says that the action was accepted, and will be done later.
        if status != 200 or body.get("retcode") not in (0, 1):
            # While the account is signed out, every action fails as if it were refused.
            if action != "get_status":
                with suppress(RefusedError):
                    await self._require_online()
            cause = (
                body.get("wording")
                or body.get("message")
                or body.get("retcode")
                or f"HTTP {status}"
            )
            raise RefusedError(f"OneBot refuses {action}: {cause}")
        return body.get("data") or {}


def _identity(sent: dict[str, Any]) -> tuple[Any, ...]:
    return sent.get("group_id"), sent.get("message_id"), sent.get("time")


def _member(reference: Reference) -> dict[str, int]:
    return {"group_id": reference["group"], "user_id": reference["user"]}
