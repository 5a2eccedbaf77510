"""Find an admin's regular expressions, in time linear in the length of the post."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from moderation.detect.restore.restoration import Restoration
from moderation.domain.rules.entries import compiled

# Each search is linear, but one for every match would not be.
_MOST_MATCHES = 32


class Patterns:
    def __init__(self, patterns: Sequence[str]) -> None:
        try:
            self._compiled = [compiled("|".join(f"(?:{each})" for each in patterns))]
        except ValueError:  # together they are too large for RE2
            self._compiled = list(map(compiled, patterns))

    def find(self, post: Restoration) -> list[tuple[int, int]]:
        """Stretches of the folded text. It is read as written, as folded and as restored."""
        folded = post.folded
        found = list(self._in(folded.text))
        if folded.original != folded.text:
            found += [folded.place_of(*span) for span in self._in(folded.original)]
        if post.edits:
            restored = post.edited()
            found += [restored.origin(*span) for span in self._in(restored.text)]
        return [(start, end) for start, end in found if start < end]

    def _in(self, text: str) -> Iterator[tuple[int, int]]:
        for pattern in self._compiled:
            yield from _spans(pattern, text)


def _spans(pattern: Any, text: str) -> list[tuple[int, int]]:
    spans = [match.span() for match in islice(pattern.finditer(text), _MOST_MATCHES)]
    if len(spans) == _MOST_MATCHES:
        spans.append((spans[-1][1], len(text)))  # so that a mask leaves none showing
    return [(start, end) for start, end in spans if start < end]
