"""Stream the posts out of one JSON document: an array, or a chat's export."""

from collections.abc import Iterable, Iterator
from typing import Any

import ijson

from moderation.domain.errors import InputError

# The compiled backend refuses or changes half an emoji, which a text cut short can end in.
_PARSER = ijson.get_backend("python")
_LISTS = {"", "messages", "chats.list.item.messages", "left_chats.list.item.messages"}
_CHANNEL_NAMES = {"name", "channel.name", "chats.list.item.name", "left_chats.list.item.name"}
_NESTING = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}
_DEEPEST = 100
HOLDERS = {place.partition(".")[0] for place in _LISTS if place}  # an export has one of these keys

_Events = Iterator[tuple[str, str, Any]]


def read_items(chunks: Iterable[str]) -> Iterator[tuple[Any, str]]:
    """Each item, with its channel's name if the document gives one."""
    content = ijson.from_iter(chunk.encode() for chunk in chunks)
    events: _Events = _PARSER.parse(content, use_float=True)
    channel, found, count = "", False, 0
    try:
        for place, event, value in events:
            if place in _CHANNEL_NAMES and event in ("string", "null"):
                channel = value or ""
            elif place in _LISTS and event == "start_array":
                for item in _items(events):
                    count += 1
                    yield item, channel
                channel, found = "", True
    except ijson.JSONError:
        # The parser's own message can quote a post.
        raise InputError(f"it is not valid JSON, or is cut short, after {count:,} items") from None
    if not found:
        raise InputError(
            "this JSON holds no list of posts: give an array, one object a line, "
            "or an export of Telegram, Discord or Slack"
        )


def _items(events: _Events) -> Iterator[Any]:
    """Up to the end of the array that has just begun."""
    builder, depth = ijson.ObjectBuilder(), 0
    for _, event, value in events:
        depth += _NESTING.get(event, 0)
        if depth < 0:
            return
        if depth > _DEEPEST:
            raise InputError(f"the JSON is nested more than {_DEEPEST} deep")
        builder.event(event, value)
        if not depth:
            yield builder.value
            builder = ijson.ObjectBuilder()
