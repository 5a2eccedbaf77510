"""The moderators' decisions as labelled rows."""

from collections.abc import Iterator

from moderation.domain.callers import Communities
from moderation.domain.review.cases import Outcome
from moderation.files.rows import Row
from moderation.store.database import Database
from moderation.store.review.decided import decided_texts


def reviewed_rows(database: Database, communities: Communities) -> Iterator[Row]:
    with database.snapshot() as db:
        for text, outcome, corrected_to, scores in decided_texts(db, communities):
            removed, labels = outcome == Outcome.REMOVE, {}
            # A category that was left alone is only the model's guess.
            if removed and corrected_to:
                guessed = {max(scores, key=scores.__getitem__): False} if scores else {}
                labels = guessed | {corrected_to: True}
            yield Row(text=text, harmful=removed, labels=labels)
