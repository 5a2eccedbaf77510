"""A Discourse post's text, from the Markdown that its author typed."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import regex

from moderation.domain.attachments import Attachment

from .markup import html_text

# Up to the next quote's start, so that a quote left open cannot make the search quadratic.
_QUOTE = re.compile(r"\[quote=([^\[\]]*+)\]((?:[^\[]++|\[(?!/?quote))*+)\[/quote\]", re.IGNORECASE)
_SOURCE = re.compile(r"post:\s*+([0-9]{1,9}),\s*+topic:\s*+([0-9]{1,12})")
_SETTING = re.compile(rf",\s*+(?:{_SOURCE.pattern}|full:\s*+true|username:)")
_CODE = re.compile(
    r"\[(?:/?([bius])|/?(quote|spoiler|details|poll)([= ][^\[\]]*+)?)\]", re.IGNORECASE
)
_CLOSING = re.compile(r"\[/(\w++)\]")
_UPLOAD = re.compile(r"!?\[([^\[\]]*+)\]\(upload://[^()]*+\)")
_LAYOUT = re.compile(r"\|(?:[0-9][0-9x%, ]*+|attachment|audio|video|thumbnail)")
_PICTURE = re.compile(r"!\[([^\[\]]*+)\]\(([^()]*+)\)|<img\s([^<>]*+)>", re.IGNORECASE)
_TAGS = "a|b|i|u|s|em|strong|small|big|sub|sup|ins|del|mark|kbd|span|div|p|br|img|code|pre"
_NO_TAG = re.compile(rf"<(?!/?(?:{_TAGS})[\s/>]|!--)", re.IGNORECASE)
_WORD = regex.compile(r"[\p{Han}\p{So}]|[^\W_\p{Han}]++")  # an emoji can be an insult too
_MENTION = re.compile(r"(?<!\w)@(\w[\w.-]*+)")


class Quote(NamedTuple):
    whole: str
    name: str
    words: str
    topic: str
    post: str


def quotes_in(raw: str) -> Iterator[Quote]:
    for found in _QUOTE.finditer(raw):
        if source := _SOURCE.search(found[1]):
            name = _SETTING.sub(" ", found[1])
            yield Quote(found[0], name, found[2], topic=source[2], post=source[1])


def is_from(quote: Quote, source: dict[str, Any]) -> bool:
    """Anyone can type a quote, and put their own words in it or over it."""
    original, names = source.get("raw", ""), f"{source.get('name') or ''} {source.get('username')}"
    # A post can name itself, and a hidden one must not come back as a quote.
    if not original or quote.whole in original or source.get("hidden"):
        return False
    return _words(quote.name) in _words(names) and _words(quote.words) in _words(original)


def quotes_a_post(raw: str) -> bool:
    """Also in a quote that holds another, which `quotes_in` passes over."""
    opened = (code[3] or "" for code in _CODE.finditer(raw) if (code[2] or "").lower() == "quote")
    return "[/quote]" in raw.lower() and any(map(_SOURCE.search, opened))


def text_of(raw: str) -> str:
    pieces = raw.split("`")
    # Between backticks, what looks like markup is shown as it is.
    pieces[1::2] = (piece.replace("<", "&lt;").replace("[", "&#91;") for piece in pieces[1::2])
    named = _UPLOAD.sub(lambda upload: _LAYOUT.sub("", upload[1]), "`".join(pieces))
    return html_text(_NO_TAG.sub("&lt;", _without_codes(named)))


def mentions_in(raw: str) -> int:
    return len(set(_MENTION.findall(raw)))


def pictures_in(raw: str) -> list[Attachment]:
    """Discourse embeds sound and video as it does pictures, and says so in the description."""
    found = (
        address or tag
        for words, address, tag in _PICTURE.findall(raw)
        if not words.endswith(("|video", "|audio"))
    )
    return list(map(Attachment.not_fetched, dict.fromkeys(found)))


def _without_codes(raw: str) -> str:
    """Readers see a tag that is never closed, and the title of a block."""
    closed = set(_CLOSING.findall(raw.lower()))

    def shown(code: re.Match[str]) -> str:
        if (code[1] or code[2]).lower() not in closed:
            return code[0]
        title = _SETTING.sub(" ", code[3] or "").strip('=" ')
        return title and f"{title}\n"

    return _CODE.sub(shown, raw)


def _words(raw: str) -> str:
    """Each between spaces, or "was hit" would confirm a quote of "shit"."""
    return " ".join(["", *_WORD.findall(text_of(raw)), ""])
