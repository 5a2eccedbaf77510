"""Keep a text from upsetting the page around it."""

import regex
from markupsafe import Markup

_DIRECTION_CONTROLS = regex.compile(r"[\u202a-\u202e\u2066-\u2069]")
# No script puts more than a few marks on one letter.
_STACK = regex.compile(r"([\p{Mn}\p{Me}]{3})[\p{Mn}\p{Me}\p{Cf}]+")


def safe_to_show(value: object) -> object:
    """Applied to all that templates print. A field's value is escaped first, and stays whole."""
    if value is None:
        return ""
    if isinstance(value, Markup) or not isinstance(value, str) or value.isascii():
        return value
    shown = _DIRECTION_CONTROLS.sub(lambda match: f"[U+{ord(match[0]):04X}]", value)
    return _STACK.sub(r"\1", shown)
