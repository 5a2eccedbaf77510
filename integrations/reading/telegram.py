"""A Telegram message's text, pictures and author."""

from collections.abc import Iterator
from typing import Any

from moderation.domain.attachments import Attachment
from moderation.domain.chat_text import link_target, one_text, texts_in
from moderation.domain.platforms import Message

from ..events import moment

_TEXTS = {
    *("text", "caption", "question", "explanation", "title", "description", "url", "file_name"),
    *("first_name", "last_name", "phone_number", "address", "performer", "name", "new_chat_title"),
    *("option_text", "prize_description", "summary", "credit", "expression", "button_text"),
}
# What its sender only points at, and what Telegram itself words.
_NOT_WRITTEN = {
    *("forward_origin", "origin", "poll_option_deleted", "users_shared", "chat_shared"),
    *("successful_payment", "passport_data", "community", "chat_background_set"),
}
_SYSTEM = {
    "is_automatic_forward",
    "pinned_message",
    "new_chat_members",
    "left_chat_member",
    "migrate_to_chat_id",
    "migrate_from_chat_id",
    "checklist_tasks_done",
}
_ATTACHMENTS = {"photo", "video", "document", "animation", "audio", "voice", "video_note"}
_PHOTOS = {"photo", "cover", "new_chat_photo"}  # each in several sizes
_ENTITIES = {"text": "entities", "caption": "caption_entities"}


def read(sent: dict[str, Any], update: int) -> Message | None:
    if not _SYSTEM.isdisjoint(sent):
        return None
    chat, number, writer = sent["chat"]["id"], sent["message_id"], _writer(sent)
    # Telegram also calls a reply external if it answers another topic of the same group.
    if sent.get("external_reply", {}).get("chat", {}).get("id") == chat:
        sent = {key: value for key, value in sent.items() if key != "external_reply"}
    # An edit of a shared checklist holds everyone's tasks, and does not say whose they are.
    shared = "edit_date" in sent and sent.get("checklist", {}).get("others_can_add_tasks")
    names = filter(None, map(writer.get, ("title", "first_name", "last_name")))
    entities = [*sent.get("entities", ()), *sent.get("caption_entities", ())]
    title = sent.get("forum_topic_created") or sent.get("forum_topic_edited")
    topic = sent.get("message_thread_id") if title else None
    return Message(
        text=text_of(sent),
        id=f"{number} shared" if shared else str(number),
        channel=str(chat),
        author=None if shared else str(writer["id"]),
        author_name=None if shared else " ".join(names),
        by_admin=writer["id"] == chat,  # an anonymous admin writes in the group's name
        sent_at=moment(sent.get("edit_date") or sent["date"]),
        mentions=sum(each["type"] in ("mention", "text_mention") for each in entities),
        has_attachment=not _ATTACHMENTS.isdisjoint(sent),
        pictures=[_attachment(file) for file in _pictures(_own(sent))],
        # Dates have whole seconds, and the ids of updates rise.
        stamp=sent.get("edit_date", 0) + update % 10**5 / 10**5,
        reference={
            "chat": chat,
            "message": number,
            "user": None if "type" in writer else writer["id"],
            **({"topic": topic} if topic else {}),
        },
    )


def text_of(sent: dict[str, Any]) -> str:
    skipped = _NOT_WRITTEN | (set() if "external_reply" in sent else {"quote"})
    return one_text(texts_in(_own(sent), _TEXTS, skipped))


def _pictures(value: Any) -> Iterator[dict[str, Any]]:
    """Photos, still stickers and image files, and what stands for a video or another file."""
    if isinstance(value, list):
        for item in value:
            yield from _pictures(item)
    elif isinstance(value, dict):
        is_still = value.get("is_animated") is False and not value.get("is_video")
        if is_still or str(value.get("mime_type")).startswith("image/"):
            yield value
        for key, item in value.items():
            if key in _PHOTOS and isinstance(item, list) and item:
                yield max(item, key=lambda size: size["width"] * size["height"])
            elif key == "thumbnail" and not is_still:
                yield item
            elif key not in _NOT_WRITTEN:
                yield from _pictures(item)


def _attachment(file: dict[str, Any]) -> Attachment:
    """Of a file's two ids, only one never changes, and only the other fetches it."""
    location = {"file_id": file["file_id"]}
    return Attachment.on_platform(file["file_unique_id"], location, file.get("file_size"))


def _writer(sent: dict[str, Any]) -> dict[str, Any]:
    """Beside `sender_chat`, `from` is a placeholder. A guest bot speaks for whoever called it."""
    keys = ("guest_bot_caller_chat", "guest_bot_caller_user", "sender_chat", "from")
    found: dict[str, Any] = next(sent[key] for key in keys if key in sent)
    return found


def _own(value: Any) -> Any:
    """Without the people, chats and other messages that it names, under whatever key."""
    if isinstance(value, list):
        return [_own(item) for item in value if not _is_anothers(item)]
    if not isinstance(value, dict):
        return value
    own = {key: _own(item) for key, item in value.items() if not _is_anothers(item)}
    for text, entities in _ENTITIES.items():
        if isinstance(own.get(text), str) and entities in own:
            _name_targets(own[text].encode("utf-16-le", "replace"), own[entities])
    return own


def _is_anothers(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    is_chat, is_message = {"id", "type"} <= value.keys(), {"message_id", "date"} <= value.keys()
    marks = ("is_bot", "added_by_user", "added_by_chat", "gift_id")
    return (
        (is_chat and "question" not in value) or is_message or any(map(value.__contains__, marks))
    )


def _name_targets(utf16: bytes, entities: list[dict[str, Any]]) -> None:
    for each in entities:
        if each.get("type") == "text_link":
            shown = utf16[2 * each["offset"] : 2 * (each["offset"] + each["length"])]
            each["url"] = link_target(shown.decode("utf-16-le", "replace"), each["url"])
