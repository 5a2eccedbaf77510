"""A Matrix event's text. Its content is whatever its sender chose to put there."""

import re
from typing import Any

from moderation.domain.chat_text import one_text, texts_in
from moderation.domain.platforms import Message

from ..events import moment
from .markup import html_text

_WRITTEN = {
    *("m.room.message", "m.room.encrypted", "m.sticker", "m.reaction"),
    *("m.poll.start", "org.matrix.msc3381.poll.start", "m.room.name", "m.room.topic"),
}
_PLAIN = {"body", "filename", "m.text", "org.matrix.msc1767.text", "name", "topic"}
_QUOTED = re.compile(r"\A(?:> .*+\n)++\n")
_LONGEST_ID = 255


def read(event: dict[str, Any]) -> Message | None:
    if event["type"] not in _WRITTEN:
        return None
    content = _table(event, "content")
    relation = _table(content, "m.relates_to")
    edited = _edited(relation)
    if event["type"] == "m.reaction":
        text = one_text(texts_in(relation, {"key"}))
        if not any(map(str.isalpha, text)):
            return None
    else:
        text = _text(content, is_edit=bool(edited), is_reply="m.in_reply_to" in relation)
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
        stamp=max(event["origin_server_ts"], 1) if edited else 0,
        reference={"room": event["room_id"], "event": event["event_id"]},
    )


def _text(content: dict[str, Any], *, is_edit: bool, is_reply: bool) -> str:
    # An edit holds its text twice, and clients differ in which they show.
    shown = [content.get("m.new_content"), content]
    plain, marked = texts_in(shown, _PLAIN), texts_in(shown, {"formatted_body"})
    if is_reply:
        plain = [_QUOTED.sub("", text) for text in plain]
        marked = [
            m.split("</mx-reply>", 1)[-1] if m.startswith("<mx-reply>") else m for m in marked
        ]
    texts = [*plain, *map(html_text, marked)]
    return one_text(text.removeprefix("* ") if is_edit else text for text in texts)


def _edited(relation: dict[str, Any]) -> str | None:
    original = relation.get("event_id") if relation.get("rel_type") == "m.replace" else None
    return original if isinstance(original, str) and len(original) <= _LONGEST_ID else None


def _table(holder: dict[str, Any], key: str) -> dict[str, Any]:
    return found if isinstance(found := holder.get(key), dict) else {}
