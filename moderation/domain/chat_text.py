"""Gather a message's text from wherever its platform has put it, live or in an export."""

import html
import re
from collections.abc import Container, Iterable, Iterator
from typing import Any

import regex

_DEEPEST = 40  # a sender can choose the shape of a Matrix event
_MOST_SEARCHED = 64  # searching for every piece in all the others would take quadratic time
_LONG_NUMBER = re.compile(r"(?<=&#)0*(?=[0-9])([0-9]{1,8})[0-9]*")
_ADDRESS = re.compile(r"[^\s.]++(?:\.[^\s.]++)++")
_INVISIBLE = regex.compile(r"\p{DI}+")
_LONGEST_HOST = 265  # with its scheme; to repeat more would only double the cost of a long text
_SCHEME = re.compile(r"\Ahttps?://(?:www\.)?|\Awww\.|/\Z")

SLACK_WRITTEN = {None, "bot_message", "file_share", "me_message", "thread_broadcast"}  # subtypes
_SLACK_TEXTS = {
    *("text", "title", "subtitle", "pretext", "value", "footer", "body", "subtext", "caption"),
    *("description", "label", "hint", "placeholder", "alt_text", "author_name", "author_subname"),
    *("url", "title_link", "title_url", "author_link", "video_url", "provider_name", "auth_url"),
    *("name", "initial_value", "accessibility_label", "categories", "x_label", "y_label"),
}
_SLACK_FILE_TEXTS = {"title", "name", "preview", "plain_text"}
_SLACK_PREVIEWS = ("original_url", "from_url", "is_app_unfurl", "app_unfurl_url")
_SLACK_MENTION = re.compile(r"<[@#!][^<>]*+>")
_SLACK_PING = re.compile(r"<[@!](\w++)")
_SLACK_LINK = re.compile(r"<([^<>|]*+)(?:\|([^<>]*+))?>")


def texts_in(value: Any, keys: Container[str], skipped: Container[str] = ()) -> list[str]:
    """Every text under one of `keys`, however deep: new kinds of message reuse the old names."""

    def walk(value: Any, depth: int, inlined: bool) -> Iterator[str]:
        if depth and isinstance(value, list):
            for item in value:
                yield from walk(item, depth - 1, inlined)
        elif depth and isinstance(value, dict):
            for key, item in value.items():
                if key not in skipped:
                    read = inlined and key == "text"
                    if key in keys and not read:
                        yield _inline(item, depth)
                    yield from walk(item, depth - 1, read or key in keys)

    return list(walk(value, _DEEPEST, False))


def one_text(texts: Iterable[str]) -> str:
    """Platforms repeat a text in several forms, and parts of it again."""
    pieces = list(dict.fromkeys(map(str.strip, texts)))
    whole = ""
    for piece in pieces[:_MOST_SEARCHED]:
        if piece not in whole:
            whole += f"\n{piece}" if whole else piece
    return "\n".join([whole, *pieces[_MOST_SEARCHED:]])


def unescape(text: str) -> str:
    """Like `html.unescape`, which fails on a number of thousands of digits."""
    return html.unescape(_LONG_NUMBER.sub(r"\1", text))


def link_target(shown: str, target: str) -> str:
    """Where a link's words name another address, both, as in Markdown, so that a rule sees it."""
    shown = _INVISIBLE.sub("", shown).strip()
    differs = _ADDRESS.fullmatch(shown) and _SCHEME.sub("", shown) != _SCHEME.sub("", target)
    return f"[{shown[:_LONGEST_HOST]}]({target})" if differs else target


def slack_text(sent: dict[str, Any]) -> str:
    # A person's own blocks only repeat `text`, piece by piece.
    blocks = [
        block
        for block in sent.get("blocks") or ()
        if block.get("type") != "rich_text" or "bot_id" in sent
    ]
    attached = [each for each in sent.get("attachments") or () if not is_slack_preview(each)]
    texts = texts_in([{"text": sent.get("text")}, blocks, attached], _SLACK_TEXTS)
    texts += texts_in(sent.get("files"), _SLACK_FILE_TEXTS)
    return one_text(
        unescape(_SLACK_LINK.sub(_slack_link, _SLACK_MENTION.sub("", text))) for text in texts
    )


def is_slack_preview(attachment: dict[str, Any]) -> bool:
    """Slack or an app adds a link's preview, whose words are not the poster's."""
    return not attachment.get("is_share") and any(map(attachment.get, _SLACK_PREVIEWS))


def slack_mentions(sent: dict[str, Any]) -> int:
    return len(set(_SLACK_PING.findall(sent.get("text") or "")))


def _slack_link(found: re.Match[str]) -> str:
    target, shown = found.groups("")
    return f"{shown} {link_target(shown, target)}"


def _inline(value: Any, depth: int) -> str:
    """Styled pieces read as one word where nothing parts them."""
    if depth and isinstance(value, list):
        return "".join(_inline(item, depth - 1) for item in value)
    if depth and isinstance(value, dict):
        return _inline(value.get("text"), depth - 1)
    return value if isinstance(value, str) else ""
