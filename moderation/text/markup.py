"""Chat markup, and what a reader sees of it.

Only markup that holds no words of the author's is dropped: nothing can hide inside it.
"""

import html
import re
from collections.abc import Callable

import regex

Rewrite = Callable[[regex.Match[str]], str]
CUSTOM_EMOJI = regex.compile(r"<a?(?<inside>:\w{1,32}:)\d{1,20}>")  # Discord's


def nothing(_: regex.Match[str]) -> str:
    return ""


def _inside(match: regex.Match[str]) -> str:
    return match["inside"]


MARKUP_HINT = re.compile(r"[|*_~`<&\[]")
MARKUP: list[tuple[regex.Pattern[str], Rewrite]] = [
    (regex.compile(r"(?i)<br ?/?>|</p>"), lambda _: "\n"),
    (
        regex.compile(
            r"(?i)</?(?:[biusp]|em|strong|del|ins|code|pre|span|sub|sup|tg-spoiler)>"
            r"|<(?:@[!&]?|#)\d+>|\[CQ:(?:at,qq|face,id|reply,id)=-?\d+\]"
        ),
        nothing,
    ),
    (CUSTOM_EMOJI, _inside),
    (regex.compile(r"&(?:#\d{1,7}|#x[\da-fA-F]{1,6}|[a-z]{2,8});"), lambda m: html.unescape(m[0])),
    (regex.compile(r"(\|\||~~|__|`)(?<inside>[^\n]{0,200}?)\1"), _inside),
    # Stars also stand for letters, so the two pairs in "f**k this sh**" are not bold type.
    (regex.compile(r"\*\*(?<inside>[^\s*]{1,200})\*\*"), _inside),
    (regex.compile(r"(?<![\w*])(\*{1,3})(?<inside>\w[^\n*]{0,200})(?<! )\1(?![\w*])"), _inside),
]
