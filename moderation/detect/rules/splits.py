"""Read an author's consecutive short posts together."""

from collections.abc import Sequence

from moderation.detect.rules.wording import PIECE
from moderation.domain.conduct import Glimpse, Said
from moderation.domain.findings import Findings
from moderation.text.words import is_han

_LONGEST_GAP = 12  # seconds
_MOST_WORDS = 4  # in a fragment; two Han characters count as one
_MOST_CHARACTERS = 40
_MOST_FRAGMENTS = 8
_LEAST_GAIN = 0.35  # in score; any two posts together score a little otherwise than apart


def fragments(post: Said, earlier: Sequence[Said]) -> list[str]:
    """The run that the post ends, or nothing if it stands alone."""
    if not earlier or not _is_fragment(post.text):
        return []
    run = [post]
    for each in sorted(earlier, key=_order, reverse=True):
        if each.channel != post.channel or each.at > post.at + 1:
            continue
        if run[-1].at - each.at > _LONGEST_GAP or not _is_fragment(each.text):
            break
        run.append(each)
    in_order = sorted(run[:_MOST_FRAGMENTS], key=_order)
    texts = [each.text.strip() for each in in_order]
    # The same word again and again is a cheer or a flood.
    return texts if len(set(texts)) > 1 else []


def may_say_more(whole: Findings) -> bool:
    """If not, its parts need not be measured."""
    return bool(whole.signs.matches) or whole.score >= _LEAST_GAIN


def says_more(whole: Glimpse, before: Glimpse, parts: Sequence[Glimpse]) -> bool:
    """Whether reading them together shows something new, to which the last one adds."""
    if set(whole.matched) - set(before.matched):
        return True
    return whole.score > before.score and all(whole.score - p.score >= _LEAST_GAIN for p in parts)


def _is_fragment(text: str) -> bool:
    if len(text) > _MOST_CHARACTERS:
        return False
    return 0 < sum(0.5 if is_han(piece) else 1 for piece in PIECE.findall(text)) <= _MOST_WORDS


def _order(said: Said) -> tuple[float, int]:
    return said.at, said.id
