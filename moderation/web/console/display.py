"""Mark the stretches of users' text, and make numbers easy to read."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from moderation.domain.verdicts import Span, SpanKind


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
