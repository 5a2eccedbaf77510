"""A Discord message's text, pictures and author."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from discord.utils import snowflake_time

from moderation.domain.attachments import Attachment
from moderation.domain.chat_text import one_text, texts_in
from moderation.domain.platforms import Message

from .nested import tables_in

_WRITTEN_TYPES = {0, 19, 20, 23}  # plain, a reply, and two kinds of command; 24 is AutoMod's alert
RENAMED = 4  # the one sign of who gave a thread its new title
_TEXTS = {"content", "title", "description", "name", "value", "text", "label", "url", "placeholder"}
_NOT_WRITTEN = {"thumbnail", "image", "video", "provider", "emoji", "media", "file"}
_LINKED_PICTURES = ("image", "gifv")  # embeds that are shown in place of their link
_FILE_TEXTS = {"filename", "title", "description"}
# By their format. 3 is a drawing in Lottie, and no picture.
_STICKERS = {
    1: "https://cdn.discordapp.com/stickers/{}.png",
    2: "https://cdn.discordapp.com/stickers/{}.png",
    4: "https://media.discordapp.net/stickers/{}.gif",
}
_CODE = re.compile(r" ?(?:<[@#][!&]?\d++>|<t:\d++(?::\w)?>|<a?:(\w++):\d++>) ?")


def caller_of(sent: dict[str, Any]) -> dict[str, Any] | None:
    """An app speaks for whoever gave it the command."""
    return (sent.get("interaction_metadata") or {}).get("user")


def read(sent: dict[str, Any], calling: dict[str, Any] | None = None) -> Message | None:
    """`calling` is its caller as a member, without which their name on the server is unknown."""
    if sent.get("type") not in (*_WRITTEN_TYPES, RENAMED):
        return None
    caller = caller_of(sent)
    writer, member = (
        (caller, calling or {}) if caller else (sent["author"], sent.get("member") or {})
    )
    name = member.get("nick") or writer.get("global_name") or writer.get("username")
    edited = sent.get("edited_timestamp")
    reference = {"server": sent["guild_id"], "channel": sent["channel_id"], "user": writer["id"]}
    pinged = [*sent.get("mentions", ()), *sent.get("mention_roles", ())]
    pictures = {each.key: each for part in _parts(sent) for each in _pictures(*part)}
    return Message(
        text=text_of(sent),
        id=sent["id"],
        channel=sent["channel_id"],
        author=writer["id"],
        author_name=None if caller and not calling else name,
        sent_at=written_at(sent),
        mentions=len(pinged),
        has_attachment=bool(sent.get("attachments")),
        pictures=list(pictures.values()),
        stamp=datetime.fromisoformat(edited).timestamp() if edited else 0,
        reference=reference if sent["type"] == RENAMED else reference | {"message": sent["id"]},
    )


def written_at(sent: dict[str, Any]) -> datetime:
    return datetime.fromisoformat(sent.get("edited_timestamp") or sent["timestamp"])


def read_title(thread: dict[str, Any]) -> Message:
    owner = thread["owner_id"]
    created = thread.get("thread_metadata", {}).get("create_timestamp")
    return Message(
        text=thread["name"],
        id=f"title {thread['id']}",  # a forum post's first message has its thread's id
        channel=thread["id"],
        author=owner,
        sent_at=datetime.fromisoformat(created) if created else snowflake_time(int(thread["id"])),
        reference={"server": thread["guild_id"], "channel": thread["id"], "user": owner},
    )


def text_of(sent: dict[str, Any]) -> str:
    texts = (text for part in _parts(sent) for text in _texts(*part))
    return one_text(_CODE.sub(_in_words, text.replace("||", "")) for text in texts)


def _parts(sent: dict[str, Any]) -> Iterator[tuple[dict[str, Any], list[dict[str, Any]]]]:
    """The message and what it forwards, each with the embeds that were written for it."""
    is_app = sent.get("author", {}).get("bot") or "webhook_id" in sent
    yield sent, _written_embeds(sent) if is_app else []
    for each in sent.get("message_snapshots") or ():
        yield each["message"], _written_embeds(each["message"])


def _written_embeds(sent: dict[str, Any]) -> list[dict[str, Any]]:
    """Only an app can write an embed. Discord adds the others, as previews of links."""
    content = sent.get("content") or ""
    return [
        each
        for each in sent.get("embeds") or ()
        if each.get("type", "rich") == "rich" and not (each.get("url") and each["url"] in content)
    ]


def _pictures(sent: dict[str, Any], written: list[dict[str, Any]]) -> Iterator[Attachment]:
    for file in sent.get("attachments") or ():
        kind = file.get("content_type")
        if kind.startswith("image/") if kind else file.get("width"):
            yield Attachment.on_platform(file["id"], {"url": file["url"]}, file["size"])
    for sticker in sent.get("sticker_items") or ():
        if address := _STICKERS.get(sticker["format_type"]):
            yield Attachment.on_platform(sticker["id"], {"url": address.format(sticker["id"])})
    linked = [each for each in sent.get("embeds") or () if each.get("type") in _LINKED_PICTURES]
    shown = [each.get(key) for each in (*written, *linked) for key in ("image", "thumbnail")]
    shown += [each.get("media") for each in tables_in(sent.get("components"))]
    for media in filter(None, shown):
        if not (media.get("content_type") or "").startswith("video/"):
            yield _embedded(media)


def _embedded(media: dict[str, Any]) -> Attachment:
    """Its `url` is the sender's choice, and `proxy_url` is Discord's own copy."""
    if not (copy := media.get("proxy_url")):
        return Attachment.not_fetched(media.get("url", ""))
    # The query holds a signature, which changes.
    name = media.get("attachment_id") or copy.partition("?")[0]
    return Attachment.on_platform(str(name), {"url": copy})


def _texts(sent: dict[str, Any], written: list[dict[str, Any]]) -> list[str]:
    parts = [written, sent.get("poll"), sent.get("components")]
    files = texts_in(sent.get("attachments"), _FILE_TEXTS)
    return [sent.get("content") or "", *texts_in(parts, _TEXTS, _NOT_WRITTEN), *files]


def _in_words(code: re.Match[str]) -> str:
    """An emoji's name is no part of the word before it."""
    return f" {code[1]} " if code[1] else " "
