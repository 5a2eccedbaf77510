"""Group the near-identical posts of a spam wave."""

from collections.abc import Sequence

from rapidfuzz import fuzz, process

from moderation.domain.review.listings import LISTED_CHARACTERS, ListedPost
from moderation.text.copies import ALIKE, gist


def copies_of(line: ListedPost, others: Sequence[ListedPost]) -> list[ListedPost]:
    return _alike(line, {other: _gist(other) for other in others})


def grouped(lines: Sequence[ListedPost], most: int) -> list[list[ListedPost]]:
    """Each group stands where its first post did."""
    left = {line: _gist(line) for line in lines}
    groups: list[list[ListedPost]] = []
    while left and len(groups) < most:
        first = next(iter(left))
        del left[first]
        groups.append([first, *_alike(first, left)])
        for copy in groups[-1][1:]:
            del left[copy]
    return groups


def _alike(line: ListedPost, gists: dict[ListedPost, str | None]) -> list[ListedPost]:
    found = process.extract_iter(_gist(line), gists, scorer=fuzz.ratio, score_cutoff=ALIKE)
    return [other for _, _, other in found if other.community == line.community]


def _gist(line: ListedPost) -> str | None:
    """None for a text that may have been cut short, since its rest could say anything."""
    if len(line.text) >= LISTED_CHARACTERS:
        return None
    return gist(line.restored or line.text)
