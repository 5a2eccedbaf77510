"""Mastodon servers. No API deletes another's post, so a removal is a report to its moderators."""

import json
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from pydantic import Field, HttpUrl, SecretStr

from moderation.domain.attachments import Attachment
from moderation.domain.chat_text import one_text, texts_in
from moderation.domain.platforms import (
    Ability,
    Adapter,
    Hook,
    Link,
    Message,
    Options,
    Reference,
    RefusedError,
)

from .calls import Calls, bearer
from .events import read_each
from .reading.markup import html_text
from .signatures import require_signature

_PRIVATE = ("direct", "private")  # to those whom it mentions, and to followers only
_PICTURES = ("image", "gifv")
_COMMENT = "Filed by automatic moderation."


class MastodonOptions(Options, frozen=True):
    server: HttpUrl
    secret: SecretStr = Field(min_length=12)
    token: SecretStr
    admin_roles: frozenset[str] = frozenset({"Owner", "Admin", "Moderator"})
    private_messages: bool = False


class Mastodon(Adapter[MastodonOptions]):
    options_type = MastodonOptions
    abilities = frozenset({Ability.REMOVE})

    def __init__(self, options: MastodonOptions, link: Link) -> None:
        super().__init__(options, link)
        self._call = Calls(bearer(options.token))
        self._api = f"{str(options.server).rstrip('/')}/api/v1"

    async def receive(self, hook: Hook) -> dict[str, Any]:
        signature = hook.headers.get("x-hub-signature")
        require_signature(signature, self.options.secret, hook.body, "sha256")
        sent = json.loads(hook.body)
        statuses = [sent["object"]] if sent["event"].startswith("status.") else []
        if sent["event"] == "report.created":
            # The rest of a report holds e-mail and IP addresses, and is not kept.
            statuses = sent["object"].get("statuses", [])
        await self.link.accept(await read_each(statuses, self._read))
        return {}

    async def probe(self) -> None:
        await self._application()

    async def remove(self, references: Sequence[Reference]) -> None:
        last, url = references[-1], f"{self._api}/reports"
        report = {"account_id": last["account"], "comment": _COMMENT, "forward": False}
        status, body = await self._call("POST", url, json=report | {"status_ids": [last["status"]]})
        if status == 404:
            # A report cannot cite a private post, nor one whose author blocks the reporter.
            report["comment"] = f"{_COMMENT} It is about the post {last['status']}."
            status, body = await self._call("POST", url, json=report)
        if status not in (200, 404):
            raise _refusal(status, body)

    async def check(self) -> list[str]:
        scopes = (await self._application()).get("scopes")  # before 4.3, it does not tell
        if scopes is not None and {"write", "write:reports"}.isdisjoint(scopes):
            return ["`token` lacks the scope write:reports"]
        return []

    async def close(self) -> None:
        await self._call.close()

    async def _application(self) -> Any:
        status, body = await self._call("GET", f"{self._api}/apps/verify_credentials")
        if status != 200:
            raise _refusal(status, body)
        return body

    async def _read(self, status: dict[str, Any]) -> Message | None:
        """A boost, a quoted post and a link's preview are someone else's words."""
        private = status["visibility"] in _PRIVATE
        if status.get("reblog") or (private and not self.options.private_messages):
            return None
        account, media = status["account"], status.get("media_attachments")
        texts = [status.get("spoiler_text") or "", html_text(status["content"], "mention")]
        texts += [*texts_in(status.get("poll"), {"title"}), *texts_in(media, {"description"})]
        roles = {role["name"] for role in account.get("roles") or ()}
        written = datetime.fromisoformat(status.get("edited_at") or status["created_at"])
        return Message(
            text=one_text(texts),
            id=status["id"],
            author=account["id"],
            author_name=account.get("display_name") or account["username"],
            by_admin=not self.options.admin_roles.isdisjoint(roles),
            sent_at=written,
            mentions=len(status.get("mentions") or ()),
            has_attachment=bool(media),
            pictures=[
                Attachment.not_fetched(each["id"])
                for each in media or ()
                if each.get("type") in _PICTURES
            ],
            stamp=written.timestamp() if status.get("edited_at") else 0,
            reference={"account": account["id"], "status": status["id"]},
        )


def _refusal(status: int, body: dict[str, Any]) -> RefusedError:
    return RefusedError(f"Mastodon says: {body.get('error', status)}")
