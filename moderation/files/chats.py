"""The messages of Telegram's, DiscordChatExporter's and Slack's JSON exports, in one shape."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, NamedTuple, TypedDict

from moderation.domain.chat_text import (
    SLACK_WRITTEN,
    one_text,
    slack_mentions,
    slack_text,
    texts_in,
)

_SLACK_TIME = re.compile(r"\d{10}\.\d{6}")
_TELEGRAM_MARKS = {"from_id", "actor_id", "text_entities"}
_TELEGRAM_TEXTS = {"text", "href", "question", "title", "file_name", "place_name", "address"}
_DISCORD_WRITTEN = {"Default", "Reply", "20", "23"}  # the numbers are two kinds of command
_DISCORD_TEXTS = {"content", "title", "description", "name", "value", "text", "label", "fileName"}
_DISCORD_PICTURES = {"emoji", "inlineEmojis", "stickers"}


class ChatMessage(TypedDict):
    id: str
    channel: str
    author: str
    author_name: str
    sent_at: str  # ISO 8601
    text: str  # empty for a picture or a sticker


class Exported(NamedTuple):
    values: ChatMessage
    mentions: int
    has_attachment: bool


_Reader = Callable[[dict[str, Any], str], Exported | None]


def reader_of(item: dict[str, Any]) -> _Reader | None:
    """By marks that a list of anyone's own posts would not have.

    It takes the item and its channel, and gives None for the platform's own notices.
    """
    kind, keys = item.get("type"), item.keys()
    if kind in ("message", "service") and keys >= {"id", "date", "text"} and keys & _TELEGRAM_MARKS:
        return _telegram
    if keys >= {"type", "timestampEdited", "author", "content"}:
        return _discord
    if kind == "message" and _SLACK_TIME.fullmatch(str(item.get("ts"))):
        return _slack
    return None


def _telegram(sent: dict[str, Any], channel: str) -> Exported | None:
    if sent["type"] != "message":
        return None
    buttons = (button for row in sent.get("inline_bot_buttons", ()) for button in row)
    links = [button["data"] for button in buttons if button["type"] == "url"]
    is_sticker = sent.get("media_type") == "sticker"
    skipped = {"text_entities", "reactions"} | ({"file_name"} if is_sticker else set())
    # Older exports have only the local time of whoever made them.
    seconds = sent.get("date_unixtime")
    message = ChatMessage(
        id=str(sent["id"]),
        channel=channel,
        # As the Bot API gives them, so that a policy names the same authors.
        author=str(sent.get("from_id", "")).removeprefix("user").replace("channel", "-100"),
        author_name=str(sent.get("from") or ""),
        sent_at=_time(seconds) if seconds else str(sent["date"]),
        text=one_text([*texts_in(sent, _TELEGRAM_TEXTS, skipped), *links]),
    )
    kinds = [each["type"] for each in sent.get("text_entities", ())]
    has_file = not is_sticker and ("photo" in sent or "file" in sent)
    return Exported(message, kinds.count("mention") + kinds.count("mention_name"), has_file)


def _discord(sent: dict[str, Any], channel: str) -> Exported | None:
    if sent["type"] not in _DISCORD_WRITTEN:
        return None
    author, parts = sent["author"], ["content", "attachments", "components", "forwardedMessage"]
    # Under a person's message an embed is Discord's preview of a link, in someone else's words.
    parts += ["embeds"] if author.get("isBot") else []
    texts = texts_in({part: sent.get(part) for part in parts}, _DISCORD_TEXTS, _DISCORD_PICTURES)
    message = ChatMessage(
        id=str(sent["id"]),
        channel=channel,
        author=str(author["id"]),
        author_name=str(author.get("nickname") or author["name"]),
        sent_at=str(sent["timestamp"]),
        text=one_text(texts),
    )
    return Exported(message, len(sent.get("mentions") or ()), bool(sent.get("attachments")))


def _slack(sent: dict[str, Any], channel: str) -> Exported | None:
    if sent.get("subtype") not in SLACK_WRITTEN:
        return None
    profile = sent.get("user_profile") or {}
    name = profile.get("display_name") or profile.get("real_name") or sent.get("username")
    message = ChatMessage(
        id=str(sent["ts"]),
        channel=channel,
        author=str(sent.get("user") or sent.get("bot_id") or ""),
        author_name=str(name or ""),
        sent_at=_time(sent["ts"]),
        text=slack_text(sent),
    )
    return Exported(message, slack_mentions(sent), bool(sent.get("files")))


def _time(seconds: str) -> str:
    return datetime.fromtimestamp(float(seconds), UTC).isoformat(timespec="seconds")
