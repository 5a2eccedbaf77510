"""Carry a decision over to later copies of the post in the same community."""

from collections.abc import Mapping
from dataclasses import replace

from moderation.domain.policy import Policy
from moderation.domain.posts import StoredRevision
from moderation.domain.review.cases import Outcome
from moderation.domain.review.listings import LISTED_CHARACTERS
from moderation.domain.verdicts import Action, Precedent, Verdict
from moderation.store.database import Transaction
from moderation.store.judge import precedents
from moderation.store.judge.precedents import Decided
from moderation.text.copies import alike, fingerprint, near_fingerprints, sound

_REMOVED = "a moderator has removed a near-copy of it"
_APPROVED = "a moderator has approved the same text"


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


def with_precedents(
    db: Transaction, verdicts: Mapping[StoredRevision, Verdict], policy: Policy
) -> dict[StoredRevision, Verdict]:
    """The verdicts as earlier decisions change them, found with one query."""
    exact = {
        post: fingerprint(post.text, post.community)
        for post in verdicts
        if post.author not in policy.rules_at(post.community, post.channel).exempt
    }
    sounds = {p: _sounds(p.text, verdicts[p].restored) for p in exact if not verdicts[p].flagged}
    near = {post: _near(heard, post) for post, heard in sounds.items()}
    known = precedents.find(db, set(exact.values()).union(*near.values()))
    removed = {each: _sounds(each.text, each.restored) for each in set(known.values())}

    def is_copy(post: StoredRevision) -> bool:
        found = {known[mark] for mark in near[post] if mark in known}
        return any(alike(a, b) for each in found for a in removed[each] for b in sounds[post])

    changed = dict(verdicts)
    for post, mark in exact.items():
        same = known.get(mark)
        if same and same.outcome == Outcome.APPROVE:
            changed[post] = _approved(verdicts[post], same)
        elif post in near and (same or is_copy(post)):
            changed[post] = _held(verdicts[post])
    return changed


def _sounds(text: str, restored: str) -> set[str]:
    """As written too, since the restorer may read one copy otherwise than the next."""
    return {sound(each[:LISTED_CHARACTERS]) for each in {text, restored or text}}


def _near(sounds: set[str], post: StoredRevision) -> set[int]:
    return {mark for heard in sounds for mark in near_fingerprints(heard, post.community)}


def _held(verdict: Verdict) -> Verdict:
    reasons = (*verdict.reasons, _REMOVED)
    return replace(verdict, action=Action.REVIEW, reasons=reasons, precedent=Precedent.REMOVED)


def _approved(verdict: Verdict, earlier: Decided) -> Verdict:
    """A block stands unless a block is what was overturned: this channel may be stricter."""
    overturned = earlier.action == Action.BLOCK and not verdict.denied_phrases
    if verdict.action is Action.BLOCK and not overturned:
        return replace(verdict, adversarial=False)
    return replace(
        verdict,
        action=Action.ALLOW,
        adversarial=False,
        reasons=(_APPROVED,),
        precedent=Precedent.APPROVED,
    )
