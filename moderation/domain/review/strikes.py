"""Whether a post counts against its author, worked out from all that was ruled on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from moderation.domain.posts import StoredRevision
from moderation.domain.review.cases import Outcome


@dataclass(frozen=True, kw_only=True, slots=True)
class Ruling:
    """A verdict that blocked one text of a post, or a decision on one that was not undone."""

    revision: StoredRevision
    at: datetime
    outcome: Outcome | None  # None for a block
    strikes: bool  # whether it would count against the author, were it the only one
    accused: int  # the id of the latest text that was flagged or reported by then, or 0


def strike_of(rulings: Sequence[Ruling]) -> Ruling | None:
    """The first ruling against the post since a moderator last cleared it. Decisions come in order.

    A decision covers the text that it was made on and those before, whenever they were judged.
    All of an author's names are one post, so there it is the first against the last bad name.
    """
    clearing = [place for place, each in enumerate(rulings) if each.outcome and not each.strikes]
    last = clearing[-1] if clearing else -1
    cleared = rulings[last].revision.number if clearing else 0
    against = [
        each
        for place, each in enumerate(rulings)
        if each.strikes and (place > last if each.outcome else each.revision.number > cleared)
    ]
    if against and against[-1].revision.is_name:
        bad_name = max(each.accused for each in against)
        against = [each for each in against if each.accused == bad_name]
    return min(against, key=lambda each: (each.at, each.revision.number), default=None)
