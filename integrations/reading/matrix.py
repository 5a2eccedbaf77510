"""A Matrix event's text and pictures. Its content is whatever its sender chose to put there."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

from moderation.domain.attachments import Attachment
from moderation.domain.chat_text import one_text, texts_in, unescape
from moderation.domain.platforms import Message

from ..events import moment
from .markup import html_text

_WRITTEN = {
    *("m.room.message", "m.room.encrypted", "m.sticker", "m.reaction"),
    *("m.poll.start", "org.matrix.msc3381.poll.start", "m.room.name", "m.room.topic"),
}
_PLAIN = {"body", "filename", "m.text", "org.matrix.msc1767.text", "name", "topic"}
_QUOTED = re.compile(r"\A(?:> .*+\n)++\n")
_PILL = re.compile(r'<a href="https://matrix\.to/#/((?:@|%40)[^"<>?/]++)">([^<>]++)</a>')
_PILLS_CHECKED = 5
_LONGEST_ID = 255
_MEDIA = r"mxc://([\w\[][\w.:\[\]-]{0,260}+)/([\w-]{1,255}+)"
_FILE, _INLINE = (
    re.compile(_MEDIA, re.ASCII),
    re.compile(rf"src\s*+=\s*+[\"']?{_MEDIA}", re.ASCII | re.I),
)


def read(event: dict[str, Any], names: Mapping[str, str | None] = {}) -> Message | None:
    """`names` has the display names of those whom it mentions."""
    if event["type"] not in _WRITTEN:
        return None
    content = _table(event, "content")
    relation = _table(content, "m.relates_to")
    edited = _edited(relation)
    # An edit of a reply does not say that it is one, though its fallback may quote like one.
    if "m.in_reply_to" in relation or (edited and _table(content, "m.new_content")):
        content = _without_quote(content)
    if event["type"] == "m.reaction":
        text = one_text(texts_in(relation, {"key"}))
        if not any(map(str.isalpha, text)):
            return None
    else:
        text = _text(content, names, is_edit=bool(edited))
    pinged = _table(content, "m.mentions").get("user_ids")
    return Message(
        text=text,
        # With the sender in it, nobody can pass a text off as an edit of another's message.
        id=f"{event['sender']} {edited or event['event_id']}",
        channel=event["room_id"],
        author=event["sender"],
        sent_at=moment(event["origin_server_ts"], 1000),
        mentions=len(pinged) if isinstance(pinged, list) else 0,
        has_attachment="url" in content,
        pictures=_pictures(content, is_sticker=event["type"] == "m.sticker"),
        stamp=max(event["origin_server_ts"], 1) if edited else 0,
        reference={"room": event["room_id"], "event": event["event_id"]},
    )


def mentioned_in(event: dict[str, Any]) -> list[str]:
    """The first few members whose names it shows, apart from its sender."""
    content = _table(event, "content")
    marked = (each.get("formatted_body") for each in (_table(content, "m.new_content"), content))
    pills = (pill for each in marked if isinstance(each, str) for pill in _PILL.finditer(each))
    users = dict.fromkeys(unquote(pill[1]) for pill in pills)
    return [user for user in users if user != event["sender"]][:_PILLS_CHECKED]


def original_of(event: dict[str, Any]) -> str | None:
    """The id of the event that it edits."""
    return _edited(_table(_table(event, "content"), "m.relates_to"))


def redacted_by(event: dict[str, Any]) -> Any:
    """Room version 11 moved the id into the content."""
    return event.get("redacts") or _table(event, "content").get("redacts")


def latest_of(original: dict[str, Any]) -> dict[str, Any]:
    """The event that the room shows in its place: the homeserver attaches the latest edit."""
    edit = _table(_table(_table(original, "unsigned"), "m.relations"), "m.replace")
    return original | edit if "content" in edit else original


def _text(content: dict[str, Any], names: Mapping[str, str | None], *, is_edit: bool) -> str:
    # An edit holds its text twice, and clients differ in which they show.
    shown = [_without_pills(each, names) for each in (content.get("m.new_content"), content)]
    # The fallback holds `m.new_content` too, which would bring its pills back.
    shown[1].pop("m.new_content", None)
    plain, marked = texts_in(shown, _PLAIN), texts_in(shown, {"formatted_body"})
    texts = [*plain, *map(html_text, marked)]
    return one_text(text.removeprefix("* ") if is_edit else text for text in texts)


def _pictures(content: dict[str, Any], *, is_sticker: bool) -> list[Attachment]:
    """Clients may show the sender's own thumbnail, and the sender's word on a size is no proof."""
    found = []
    encrypted: list[dict[str, Any]] = []
    for shown in (_table(content, "m.new_content"), content):
        info = _table(shown, "info")
        kind = info.get("mimetype")
        is_image = shown.get("msgtype") == "m.image" or (
            isinstance(kind, str) and kind.startswith("image/")
        )
        named = [shown.get("url") if is_image or is_sticker else None, info.get("thumbnail_url")]
        found += [
            file.groups() for url in named if isinstance(url, str) if (file := _FILE.match(url))
        ]
        # A file can be encrypted in any room, and clients show it.
        sealed = [_table(shown, "file") if is_image or is_sticker else {}]
        encrypted += filter(None, [*sealed, _table(info, "thumbnail_file")])
        if isinstance(marked := shown.get("formatted_body"), str):
            found += _INLINE.findall(unescape(marked))
    fetched = [
        Attachment.on_platform(f"{server}/{media}", {"server": server, "media": media})
        for server, media in dict.fromkeys(found)
    ]
    addresses = (url if isinstance(url := each.get("url"), str) else "" for each in encrypted)
    return fetched + list(map(Attachment.not_fetched, dict.fromkeys(addresses)))


def _without_quote(content: dict[str, Any]) -> dict[str, Any]:
    """Clients hide a reply's quote in these places, and show one in `m.new_content`."""
    own = dict(content)
    for key in ("body", "m.text", "org.matrix.msc1767.text"):
        if isinstance(plain := own.get(key), str):
            own[key] = _QUOTED.sub("", plain)
    if isinstance(marked := own.get("formatted_body"), str) and marked.startswith("<mx-reply>"):
        own["formatted_body"] = marked.split("</mx-reply>", 1)[-1]
    return own


def _without_pills(content: Any, names: Mapping[str, str | None]) -> Any:
    """A client writes a mention as the member's name. Any other words in one are the sender's."""
    if not isinstance(content, dict):
        return content
    own = dict(content)

    def shown(pill: re.Match[str]) -> str:
        if (name := unescape(pill[2])) != names.get(unquote(pill[1])):
            return pill[0]
        found[name] += 1
        return ""

    if isinstance(marked := own.get("formatted_body"), str):
        found = Counter[str]()
        own["formatted_body"] = _PILL.sub(shown, marked)
        for name, count in found.items():
            # A body that has the name more often may have it inside a word of the sender's.
            if isinstance(body := own.get("body"), str) and body.count(name) == count:
                own["body"] = body.replace(name, "")
    return own


def _edited(relation: dict[str, Any]) -> str | None:
    original = relation.get("event_id") if relation.get("rel_type") == "m.replace" else None
    return original if isinstance(original, str) and len(original) <= _LONGEST_ID else None


def _table(holder: dict[str, Any], key: str) -> dict[str, Any]:
    return found if isinstance(found := holder.get(key), dict) else {}
