"""Tell the star that corrects a typo, as in `lose*`, from one that masks a letter."""

import re
from collections.abc import Mapping

from moderation.text.spelling import english_words

# The word is sent by itself, or with a name or an apology. "What a lose*" is no correction.
_CORRECTION = re.compile(
    r"(?ai)(?:@\w+ |\S+[:,] )?(?:(?:sorry|oops|i meant?),? ){0,2}([a-z']{2,20})\*(?: sorry)?"
)
_COMMON_RANK = 9000


def correcting_star(text: str, ranks: Mapping[str, int]) -> int | None:
    """Its position, if the text is such a correction."""
    if not (found := _CORRECTION.fullmatch(text)):
        return None
    word = found[1].lower()
    is_common = ranks.get(word, _COMMON_RANK) < _COMMON_RANK and word in english_words()
    return found.end(1) if is_common else None
