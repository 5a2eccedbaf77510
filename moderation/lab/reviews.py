"""The moderators' decisions as labelled rows."""

from collections.abc import Iterator

from moderation.domain.callers import Communities
from moderation.domain.review.cases import Outcome
from moderation.domain.rules.built_in import FLOOD, MENTIONS, RAID, SPLIT
from moderation.files.rows import Row
from moderation.store.database import Database
from moderation.store.review.decided import DecidedText, decided_texts

_ON_CONDUCT = {FLOOD, RAID, MENTIONS, SPLIT}


def reviewed_rows(database: Database, communities: Communities) -> Iterator[Row]:
    with database.snapshot() as db:
        for each in filter(_is_about_the_text, decided_texts(db, communities)):
            removed, scores, labels = each.outcome == Outcome.REMOVE, each.scores, {}
            # A category that was left alone is only the model's guess.
            if removed and each.corrected_to:
                guessed = {max(scores, key=scores.__getitem__): False} if scores else {}
                labels = guessed | {each.corrected_to: True}
            yield Row(text=each.text, harmful=removed, labels=labels)


def _is_about_the_text(decided: DecidedText) -> bool:
    """A cry for help is approved to spare its author, and a flood is removed whatever it says."""
    if decided.outcome == Outcome.REMOVE:
        return bool(decided.corrected_to) or _ON_CONDUCT.isdisjoint(decided.rules or ())
    return not (decided.needs_help or decided.corrected_to)
