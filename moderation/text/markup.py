"""Chat markup, and what a reader sees of it.

Only markup that holds no words of the author's is dropped: nothing can hide inside it.
"""

import html
import re
from collections.abc import Callable

import regex

from moderation.text.spelling import english_words, undo_leet

Rewrite = Callable[[regex.Match[str]], str]
CUSTOM_EMOJI = regex.compile(r"<a?(?<inside>:\w{1,32}:)\d{1,20}>")  # Discord's


def nothing(_: regex.Match[str]) -> str:
    return ""


def _inside(match: regex.Match[str]) -> str:
    return match["inside"]


def _uncoloured(codes: regex.Match[str]) -> str:
    """`§care` is "are" in red, but the b of `§bitch` belongs to its word."""
    rest, uses = codes["rest"].lower(), english_words()
    whole = undo_leet(codes[0].replace("§", "").lower() + rest)
    return codes[0] if rest[1:] and uses.get(whole, 0) > uses.get(rest, 0) else ""


_STYLE_TAGS = regex.compile(
    r"""(?xi)
      \x1b \[ (?: \d{1,3} (?: ;\d{1,3} ){0,9} )? m  # ANSI
    | <!-- \ ? --> | </ (?: font | color | size ) >
    | < (?: font \ )? SETTING (?: \  SETTING )? >
    | \[ (?: SETTING | spoiler | / (?: spoiler | color | size | [bius] ) ) \]
    # The letters of [b][i][t][e] and sh[i]p are no tags: others are beside them, or none closes.
    | (?: \[ [bius] \] \ ? ){0,4} \[ [^\Wbius] \] (?: \ ? \[ \w \] )*+ (*SKIP) (*FAIL)
    | \[ ([bius]) \] (?= (?: [^\[]++ | \[ (?! /? \1 \] ) )*+ \[ / \1 \] )
    """.replace(
        "SETTING",
        r"""(?: color | size ) = ["']?
        (?: \# (?: [0-9a-f]{3} | [0-9a-f]{6} | [0-9a-f]{8} ) | \d{1,3} (?: px | % )?
          | red | green | blue | yellow | orange | purple | pink | black | white | gr[ae]y ) ["']?
        """,
    )
)
# A reset, a colour, then styles. Any other run, such as §d§e§a§d, may be spaced letters.
_MINECRAFT_CODES = regex.compile(
    r"""(?xi) (?= § ) (?<! §\w ) (?: §r )? (?: § (?: [a-f] | \d (?! \d ) ) )? (?: §[k-o] ){0,3}
    (?<= §\w ) (?! § ) (?= (?<rest> [a-z0-9]{0,20} ) )"""
)
STYLES_HINT = re.compile(r"[<\[§]")
STYLES: list[tuple[regex.Pattern[str], Rewrite]] = [
    (_STYLE_TAGS, nothing),
    (_MINECRAFT_CODES, _uncoloured),
]

MARKUP_HINT = re.compile(r"[|*_~`<&\[§]")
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
