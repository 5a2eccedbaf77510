"""Mark the stretches of users' text, and make numbers easy to read."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

import regex
from rapidfuzz.distance import Levenshtein

from moderation.domain.verdicts import Span, SpanKind

_WORD = regex.compile(r"(?:(?!\p{Han})\w)+|\X")
_CONTEXT = 20  # characters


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


def differences(text: str, original: str) -> Iterator[tuple[str, str]]:
    """The text in stretches, each "same", "added" or "missing". What is the same is cut short."""
    words, before = _WORD.findall(text), _WORD.findall(original)
    for change in Levenshtein.opcodes(before, words):
        stretch = "".join(words[change.dest_start : change.dest_end])
        if change.tag == "delete":
            yield "".join(before[change.src_start : change.src_end]), "missing"
        elif change.tag != "equal":
            yield stretch, "added"
        elif len(stretch) > 3 * _CONTEXT:
            yield f"{stretch[:_CONTEXT]} … {stretch[-_CONTEXT:]}", "same"
        else:
            yield stretch, "same"
