"""Make users' text safe to look at, and numbers easy to read."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

import regex
from markupsafe import Markup

from moderation.domain.verdicts import Span, SpanKind

_DIRECTION_CONTROLS = regex.compile(r"[\u202a-\u202e\u2066-\u2069]")
# No script puts more than a few marks on one letter.
_STACK = regex.compile(r"([\p{Mn}\p{Me}]{3})[\p{Mn}\p{Me}\p{Cf}]+")


def tamed(value: object) -> object:
    """Applied to all that templates print. A field's value is escaped first, and stays whole."""
    if value is None:
        return ""
    if isinstance(value, Markup) or not isinstance(value, str) or value.isascii():
        return value
    shown = _DIRECTION_CONTROLS.sub(lambda match: f"[U+{ord(match[0]):04X}]", value)
    return _STACK.sub(r"\1", shown)


def marked(text: str, spans: Sequence[Span]) -> Iterator[tuple[str, str]]:
    """The text in stretches, each with the kinds of the spans that cover it."""
    changes: defaultdict[int, Counter[SpanKind]] = defaultdict(Counter)
    for span in spans:
        changes[span.start][span.kind] += 1
        changes[span.end][span.kind] -= 1
    covering = Counter[SpanKind]()
    for start, end in pairwise(sorted({0, len(text), *changes})):
        covering.update(changes[start])
        yield text[start:end], " ".join(+covering)


def share(some: float, of: float = 1) -> str:
    return f"{some / of:.1%}" if of else "–"


def figure(number: float) -> str:
    return f"{number:,}"
