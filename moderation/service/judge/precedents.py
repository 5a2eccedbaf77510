"""Carry a decision over to later copies of the post in the same community."""

from collections.abc import Sequence

from moderation.domain.findings import Earlier
from moderation.domain.posts import Posted, StoredRevision
from moderation.domain.review.cases import Outcome
from moderation.domain.review.listings import LISTED_CHARACTERS
from moderation.domain.verdicts import Action, Verdict
from moderation.store.database import Transaction
from moderation.store.judge import precedents
from moderation.text.copies import alike, fingerprint, near_fingerprints, sound


def remember(
    db: Transaction, post: StoredRevision, verdict: Verdict | None, outcome: Outcome | None
) -> None:
    """An approval covers only the same text: one changed link or word can make it harmful."""
    precedents.forget(db, post)
    if outcome is None or not post.text:
        return
    marks = {fingerprint(post.text, post.community)}
    if outcome is Outcome.REMOVE:
        marks |= _near(_sounds(post.text, verdict.restored if verdict else ""), post)
    precedents.add(db, post, outcome, marks)


def earlier_decisions(
    db: Transaction, posts: Sequence[Posted], restored: Sequence[str]
) -> list[Earlier | None]:
    """For each post, found with one query."""
    exact = [fingerprint(post.text, post.community) for post in posts]
    sounds = [_sounds(post.text, text) for post, text in zip(posts, restored, strict=True)]
    near = [_near(heard, post) for heard, post in zip(sounds, posts, strict=True)]
    known = precedents.find(db, set(exact).union(*near))
    removed = {each: _sounds(each.text, each.restored) for each in set(known.values())}

    def earlier(mark: int, heard: set[str], marks: set[int]) -> Earlier | None:
        same = known.get(mark)
        if same and same.outcome == Outcome.APPROVE:
            return Earlier.UNBLOCKED if same.action == Action.BLOCK else Earlier.APPROVED
        similar = {known[each] for each in marks if each in known}
        is_copy = any(alike(a, b) for each in similar for a in removed[each] for b in heard)
        return Earlier.REMOVED if same or is_copy else None

    return list(map(earlier, exact, sounds, near))


def _sounds(text: str, restored: str) -> set[str]:
    """As written too, since the restorer may read one copy otherwise than the next."""
    return {sound(each[:LISTED_CHARACTERS]) for each in {text, restored or text}}


def _near(sounds: set[str], post: Posted) -> set[int]:
    return {mark for heard in sounds for mark in near_fingerprints(heard, post.community)}
