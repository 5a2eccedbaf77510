"""Find signs that stand around or between word after word: (you) (are), 「约」「炮」, a/b/c/d.

A reader looks past them, but they would keep a classifier from seeing any two words together.
"""

import re

import regex

_HINT = re.compile(
    r"""[\])}>"”」』》〉】〕）:~] ?[\[({<"“「『《〈【〔（:~]"""
    r"|([-/\\_.~:=+|;]) ?[a-zA-Z'’,]{1,16} ?\1"
)
_SCAFFOLDED = regex.compile(
    r"""(?V1x)
      (?: (?<sign> [\p{Ps}\p{Pi}<":~] )
          (?<framed> [^\s\p{Ps}\p{Pe}\p{Pi}\p{Pf}<>":~]{1,16}+ )
          (?<sign> [\p{Pe}\p{Pf}>":~] ) \ ? ){2,}
    | (?<= [a-zA-Z] \ ? ) (?<sign> [\-/\\_.~:=+|;] )
      (?: \ ? [a-zA-Z'’,]{1,16}+ \ ? (?<sign> \g<sign> ) (?= \ ? [a-zA-Z] ) )+
    """
)
_FEWEST_SQUARE = 3


def scaffolding(text: str) -> set[int]:
    """Their positions."""
    if not _HINT.search(text):
        return set()
    runs = (run for run in _SCAFFOLDED.finditer(text) if not _are_emoticons(run))
    return {start for run in runs for start in run.starts("sign")}


def _are_emoticons(run: regex.Match[str]) -> bool:
    """Their codes stand in square brackets, and come in pairs or repeat: [泪][泪][蜡烛]."""
    framed = run.captures("framed")
    return "[" in run[0] and len(set(framed)) < max(_FEWEST_SQUARE, len(framed) - 1)
