"""Find signs that stand around or between word after word: (you) (are), 「约」「炮」, a/b/c/d.

A reader looks past them, but they would keep a classifier from seeing any two words together.
"""

import re
from typing import NamedTuple

import regex

PARTICLES = "啊呀啦哈呢吧嘛哦嗯"  # they add a tone and no meaning, so they can serve as signs
_HINT = re.compile(
    r"""[\])}>":~] ?[\[({<":~]"""
    r"|([-/\\_.~:=+|;]) ?[a-zA-Z'’,]{1,16} ?\1"
    rf"|([{PARTICLES}])[^{PARTICLES}]{{1,4}}\2"
)
_OPENING, _CLOSING = r'[\p{Ps}\p{Pi}<":~]', r'[\p{Pe}\p{Pf}>":~]'
_UNICODE_HINT = regex.compile(f"{_CLOSING} ?{_OPENING}")
_SCAFFOLDED = regex.compile(
    r"""(?V1x)
      (?! \  ) (?: \ ? (?<sign> OPENING )
          (?<piece> [^\s\p{Ps}\p{Pe}\p{Pi}\p{Pf}<>":~]{1,16}+ )
          (?<sign> CLOSING ) ){2,}
    | (?<! [a-zA-Z0-9] ) PIECE \ ? (?<sign> [\-/\\_.~:=+|;] )
      (?: \ ? PIECE \ ? (?<sign> \g<sign> ) (?= \ ? [a-zA-Z] ) )+ \ ? PIECE
    | (?<sign> [PARTICLES] ) (?: [\p{Han}0-9--[PARTICLES]]{1,4}+ (?<sign> \g<sign> ) ){2,}
    """.replace("PIECE", "(?<piece> [a-zA-Z] [a-zA-Z'’,]{0,15}+ )")
    .replace("PARTICLES", PARTICLES)
    .replace("OPENING", _OPENING)
    .replace("CLOSING", _CLOSING)
)
# Quotation marks tell the classifiers of a report, but with nothing outside them there is none.
_WRAPPED = re.compile(r"""(["“„«「『(（])[^"“”«»「」『』()（）]{2,400}(["”“»」』)）])\W{0,8}""")
_FEWEST_SQUARE = 3


class Scaffolded(NamedTuple):
    start: int
    end: int
    signs: list[int]  # their positions
    joined: str  # what stands between them, in lower case: id.i.ot is one word


def scaffolded(text: str) -> list[Scaffolded]:
    whole = _WRAPPED.fullmatch(text)
    wrapped = [Scaffolded(*whole.span(), [0, whole.start(2)], "")] if whole else []
    if not (_HINT.search(text) or (not text.isascii() and _UNICODE_HINT.search(text))):
        return wrapped
    return wrapped + [
        Scaffolded(*run.span(), run.starts("sign"), "".join(run.captures("piece")).lower())
        for run in _SCAFFOLDED.finditer(text)
        if not _are_emoticons(run)
    ]


def _are_emoticons(run: regex.Match[str]) -> bool:
    """Their codes stand in square brackets, and come in pairs or repeat: [泪][泪][蜡烛]."""
    framed = run.captures("piece")
    return "[" in run[0] and len(set(framed)) < max(_FEWEST_SQUARE, len(framed) - 1)
