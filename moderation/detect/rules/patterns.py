"""Find an admin's regular expressions, in time linear in the length of the post."""

from collections.abc import Iterator, Sequence
from itertools import islice

from moderation.detect.restore.restoration import Restoration
from moderation.domain.rules.entries import compiled

# Each search is linear, but one for every match would not be.
_MOST_MATCHES = 32


class Patterns:
    def __init__(self, patterns: Sequence[str], *, allowing: bool) -> None:
        self._allowing = allowing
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
            spans = [match.span() for match in islice(pattern.finditer(text), _MOST_MATCHES + 1)]
            # So that a mask leaves none showing. What is allowed must never hide the rest.
            if len(spans) > _MOST_MATCHES and not self._allowing:
                spans[-1] = spans[-1][0], len(text)
            yield from ((start, end) for start, end in spans if start < end)
