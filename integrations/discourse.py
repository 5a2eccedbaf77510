"""Discourse forums. A removal hides the post, so it can be undone."""

import asyncio
import json
from collections.abc import Sequence
from datetime import datetime
from itertools import islice
from typing import Any

from pydantic import Field, HttpUrl, SecretStr

from moderation.domain.chat_text import one_text
from moderation.domain.deliveries import LiftsMutesToChangeThem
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

from .calls import Calls
from .events import Lookup, read_each
from .reading.discourse import (
    Quote,
    is_from,
    mentions_in,
    pictures_in,
    quotes_a_post,
    quotes_in,
    text_of,
)
from .signatures import require_signature

_EVENTS = ("post_created", "post_edited")
_REGULAR = 1  # the other types of post are staff's whispers and notes of their actions
_INAPPROPRIATE = 4  # a flag's type
_QUOTES_CHECKED = 5


class DiscourseOptions(Options, frozen=True):
    server: HttpUrl
    secret: SecretStr = Field(min_length=12)
    token: SecretStr
    user: str = "system"  # whom the API key acts as
    private_messages: bool = False


class Discourse(Adapter[DiscourseOptions], LiftsMutesToChangeThem):
    options_type = DiscourseOptions
    abilities = frozenset({Ability.REMOVE, Ability.RESTORE, Ability.MUTE})

    def __init__(self, options: DiscourseOptions, link: Link) -> None:
        super().__init__(options, link)
        key = {"Api-Key": options.token.get_secret_value(), "Api-Username": options.user}
        self._call = Calls(key | {"Accept": "application/json"})
        self._found: Lookup[str, dict[str, Any]] = Lookup(self._get, {})

    async def receive(self, hook: Hook) -> dict[str, Any]:
        signature = hook.headers.get("x-discourse-event-signature")
        require_signature(signature, self.options.secret, hook.body, "sha256")
        if hook.headers.get("x-discourse-event") in _EVENTS:
            await self.link.accept(await read_each([json.loads(hook.body)], self._read))
        return {}

    async def probe(self) -> None:
        await self._get("session/current")

    async def remove(self, references: Sequence[Reference]) -> None:
        """No route only hides a post, but a flag from staff can."""
        post = await self._post(references)
        if post and not (post.get("hidden") or post.get("deleted_at")):
            flag = {"id": post["id"], "post_action_type_id": _INAPPROPRIATE, "take_action": "true"}
            await self._ask("POST", "post_actions", json=flag)

    async def restore(self, references: Sequence[Reference]) -> None:
        post = await self._post(references)
        flags = post.get("actions_summary", ())
        if post.get("hidden") and any(f["id"] == _INAPPROPRIATE and f.get("acted") for f in flags):
            await self._ask("PUT", f"posts/{post['id']}/unhide")

    async def restricted_until(self, reference: Reference) -> datetime | None:
        end = (await self._get(f"admin/users/{reference['user']}")).get("silenced_till")
        return datetime.fromisoformat(end) if end else None

    async def mute(self, reference: Reference, until: datetime | None) -> datetime | None:
        user = f"admin/users/{reference['user']}"
        # Discourse refuses to change the end of a silence.
        if until is None or await self.restricted_until(reference):
            await self._ask("PUT", f"{user}/unsilence.json")
        if until:
            silence = {"silenced_till": until.isoformat(), "reason": "Repeated removals"}
            await self._ask("PUT", f"{user}/silence.json", json=silence)
        return until

    async def check(self) -> list[str]:
        user = (await self._get("session/current"))["current_user"]
        if not user.get("admin"):
            return [] if user.get("moderator") else [f"make {self.options.user} a moderator"]
        settings = (await self._get("admin/site_settings"))["site_settings"]
        values = {each["setting"]: str(each["value"]).lower() for each in settings}
        if values.get("retry_web_hook_events") == "false":
            return ["switch on retry_web_hook_events, or posts are missed while we are down"]
        return []

    async def close(self) -> None:
        await self._call.close()

    async def _read(self, event: dict[str, Any]) -> Message | None:
        post = event["post"]
        if post["post_type"] != _REGULAR or post["user_id"] < 0 or post.get("user_deleted"):
            return None
        if post["topic_archetype"] == "private_message" and not self.options.private_messages:
            return None
        raw, editor = await asyncio.gather(self._unquoted(post["raw"]), self._editor(post))
        is_editor = editor == post["username"].lower()
        # After another's edit the text is two people's work, and counts against neither. So it may
        # be with a quote: a forged one looks like one whose source has changed or is out of reach.
        own = is_editor and not quotes_a_post(raw)
        title = post["topic_title"] if post["post_number"] == 1 else ""
        written = datetime.fromisoformat(post["updated_at"])
        return Message(
            text=one_text([title, text_of(raw)]),
            id=str(post["id"]) if own else f"{post['id']} shared",
            channel=str(post.get("category_id") or ""),
            author=str(post["user_id"]) if own else None,
            author_name=(post.get("name") or post["username"]) if own else None,
            by_admin=_is_staff(post) and (is_editor or await self._is_by_staff(post, editor)),
            sent_at=written,
            mentions=mentions_in(raw),
            has_attachment="upload://" in raw,
            pictures=pictures_in(raw),
            stamp=written.timestamp(),
            reference={"post": post["id"], "user": post["user_id"]},
        )

    async def _editor(self, post: dict[str, Any]) -> str | None:
        """The username of whoever wrote in it last, in lower case, if Discourse tells."""
        author: str = post["username"].lower()
        if (version := post.get("version", 1)) == 1:
            return author
        editor = (await self._found(f"posts/{post['id']}/revisions/{version}")).get("username")
        # The system edits a post when it copies its pictures.
        return author if editor == "system" else editor

    async def _is_by_staff(self, post: dict[str, Any], editor: str | None) -> bool:
        user = editor and (await self._found(f"u/{editor}")).get("user")
        # Outside a wiki, only those whom staff have promoted can edit another's post.
        return _is_staff(user) if user else not post.get("wiki")

    async def _unquoted(self, raw: str) -> str:
        """Without what it truly quotes from another post."""
        quotes = list(islice(quotes_in(raw), _QUOTES_CHECKED))
        sources = await asyncio.gather(*map(self._source, quotes))
        for quote, source in zip(quotes, sources, strict=True):
            if is_from(quote, source):
                raw = raw.replace(quote.whole, "")
        return raw

    async def _source(self, quote: Quote) -> dict[str, Any]:
        """Empty for a personal message, which its author could write only in order to quote it."""
        paths = f"t/{quote.topic}", f"posts/by_number/{quote.topic}/{quote.post}"
        topic, post = await asyncio.gather(*map(self._found, paths))
        return post if topic.get("archetype") == "regular" else {}

    async def _post(self, references: Sequence[Reference]) -> Any:
        """Empty if it is gone. Discourse answers a wrong key with 403."""
        return await self._ask("GET", f"posts/{references[-1]['post']}.json", gone=404)

    async def _get(self, path: str) -> Any:
        return await self._ask("GET", f"{path}.json")

    async def _ask(self, method: str, path: str, gone: int | None = None, **options: Any) -> Any:
        url = f"{str(self.options.server).rstrip('/')}/{path}"
        status, body = await self._call(method, url, **options)
        if status == gone:
            return {}
        if status != 200:
            said = " ".join(body.get("errors", ())) or body.get("message") or f"HTTP {status}"
            raise RefusedError(f"Discourse says: {said}")
        return body


def _is_staff(user: dict[str, Any]) -> bool:
    return any(map(user.get, ("staff", "admin", "moderator")))
