"""HTML as its reader sees it."""

import re

from moderation.domain.chat_text import link_target, unescape

_TAG = re.compile(r"(<[^<>]*+>)")
_NAME = re.compile(r"</?(\w*)")
_ATTRIBUTE = re.compile(
    r"""\s(href|alt|title|class)\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|([^\s"'>]++))""", re.IGNORECASE
)
_BREAKS = {"br", "p", "li", "div", "td", "th", "blockquote", "pre", *(f"h{n}" for n in range(1, 7))}
_MATRIX_USER = "https://matrix.to/#/@"


def html_text(markup: str, inserted: str | None = None) -> str:
    """With the links' targets and the pictures' descriptions at its end.

    A link of the class `inserted` is the platform's own, and its target is left out.
    """
    shown: list[str] = []
    hidden: list[str] = []
    target, opened = "", 0
    for place, piece in enumerate(_TAG.split(markup + "</a>")):
        if place % 2 == 0:
            shown.append(unescape(piece))
            continue
        name = _NAME.findall(piece)[0].lower()
        found = _ATTRIBUTE.findall(piece)[::-1]  # of two with one name, a browser takes the first
        attributes = {key.lower(): unescape("".join(forms)) for key, *forms in found}
        if name in _BREAKS:
            shown.append("\n")
        elif name == "a":
            hidden += [link_target("".join(shown[opened:]), target)] if target else []
            target, opened = _target(attributes, inserted), len(shown)
        hidden += filter(None, map(attributes.get, ("alt", "title")))
    text = "".join(shown).strip()
    words = set(text.split())
    return " ".join([text, *(each for each in hidden if each not in words)])


def _target(attributes: dict[str, str], inserted: str | None) -> str:
    target = attributes.get("href", "")
    is_inserted = inserted in attributes.get("class", "").split()
    return "" if is_inserted or target.startswith(_MATRIX_USER) else target
