import time

from tests.support import acts
from tests.support.stand_in import revisions


def decide(database, place, outcome):
    """On the post that came in this place, from 0."""
    review = acts.reviewer(database, f"mo {time.monotonic_ns()}", undo_seconds=0)
    acts.decide(review, database, revisions(database)[place].post_id, outcome)


def verdict(database, place):
    return acts.read(database, revisions(database)[place].post_id).verdict
