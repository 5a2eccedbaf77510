"""Carry a decision over to later copies of the post in the same community."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from moderation.detect.rules.floods import is_telling
from moderation.domain.conduct import COMPARED_CHARACTERS
from moderation.domain.findings import Earlier
from moderation.domain.pictures import Reading
from moderation.domain.posts import Posted, StoredRevision
from moderation.domain.reasons import Code, Reason
from moderation.domain.review.cases import Outcome
from moderation.domain.review.listings import LISTED_CHARACTERS
from moderation.domain.rules.built_in import FLOOD
from moderation.domain.verdicts import NEAR_COPY, Action, SpanKind, Verdict
from moderation.service.pictures.copies import (
    caption_mark,
    exact_mark,
    have_removed_pictures,
    removal_mark,
)
from moderation.store.database import Transaction
from moderation.store.judge import precedents
from moderation.store.judge.verdict_rows import set_reasons
from moderation.store.pictures.files import readings_of
from moderation.store.review import decided, history, review_queue
from moderation.text.copies import Heard, near_fingerprints, wording

_REMOVALS_LAST = timedelta(days=30)


def remember(
    db: Transaction, post: StoredRevision, verdict: Verdict | None, outcome: Outcome | None
) -> Outcome | None:
    """An approval covers only the same text: one changed link or word can make it harmful.

    Returns what was remembered of the text before.
    """
    before = precedents.forget(db, post)
    if outcome is Outcome.REMOVE and _was_only_repeated(post, verdict):
        return before
    if outcome and (post.text or post.picture_keys) and not _became_something_else(db, post):
        [pictures] = readings_of(db, [post])
        marks, is_removed = {exact_mark(post, pictures)}, outcome is Outcome.REMOVE
        # The caption of a removed picture is held against nobody, unless it was flagged itself.
        if pictures and is_removed:
            marks = (marks - {caption_mark(post)}) | {removal_mark(post.community)}
        elif pictures:
            marks.add(caption_mark(post))
        is_blamed = verdict and any(span.kind is SpanKind.EVIDENCE for span in verdict.spans)
        if is_removed and (is_blamed or not pictures):
            marks |= _near(_sounds(post.text, verdict.restored if verdict else ""), post)
        precedents.add(db, post, outcome, marks)
    return before


def earlier_decisions(
    db: Transaction,
    posts: Sequence[Posted],
    restored: Sequence[str],
    pictures: Sequence[Sequence[Reading]],
) -> list[Earlier | None]:
    """For each post, found with one query, and more only for edits and pictures."""
    exact = list(map(exact_mark, posts, pictures))
    sounds = [
        _sounds(post.text, text, *(each.text for each in own))
        for post, text, own in zip(posts, restored, pictures, strict=True)
    ]
    near = [_near(heard, post) for heard, post in zip(sounds, posts, strict=True)]
    found, since = precedents.find(db, set(exact).union(*near)), datetime.now(UTC) - _REMOVALS_LAST
    known = {
        m: each for m, each in found.items() if each.outcome == Outcome.APPROVE or each.at > since
    }
    removed = {each: _sounds(each.text, each.restored) for each in set(known.values())}
    unchanged = _approved_before_the_edit(db, posts)
    shown_before = have_removed_pictures(db, posts, pictures, since)

    def earlier(
        post: Posted, mark: int, heard: set[Heard], marks: set[int], was_shown: bool
    ) -> Earlier | None:
        same = known.get(mark)
        if post in unchanged:
            return Earlier.OWN
        if same and same.outcome == Outcome.APPROVE:
            return Earlier.UNBLOCKED if same.action == Action.BLOCK else Earlier.APPROVED
        similar = {known[each] for each in marks if each in known}
        is_copy = any(a.is_like(b) for each in similar for a in removed[each] for b in heard)
        return Earlier.REMOVED if same or is_copy or was_shown else None

    return list(map(earlier, posts, exact, sounds, near, shown_before))


def reconsider_copies(db: Transaction, community: str) -> None:
    """A removal was taken back. Copies that were held for it still wait, and say so."""
    posts = review_queue.filed_under(db, community, NEAR_COPY)
    held = {post: verdict for post in posts if (verdict := history.find_verdict(db, post.id))}
    restored = [verdict.restored for verdict in held.values()]
    now = earlier_decisions(db, list(held), restored, readings_of(db, list(held)))
    for (post, verdict), earlier in zip(held.items(), now, strict=True):
        if earlier is not Earlier.REMOVED:
            undone = Reason(Code.REMOVAL_UNDONE)
            codes = tuple(undone if r.code is Code.REMOVED else r for r in verdict.reason_codes)
            set_reasons(db, post, replace(verdict, reason_codes=codes))


def _was_only_repeated(post: StoredRevision, verdict: Verdict | None) -> bool:
    """One member's flood of "gg" is nothing against everyone else's."""
    is_flood = verdict is not None and verdict.category == FLOOD
    return is_flood and not (post.picture_keys or is_telling(post.text[:COMPARED_CHARACTERS]))


def _became_something_else(db: Transaction, post: StoredRevision) -> bool:
    """Whether it was removed for what it said before, and is no copy of that."""

    def is_copy(text: str, picture_keys: str) -> bool:
        if picture_keys or post.picture_keys:
            return picture_keys == post.picture_keys
        return Heard.of(text).is_like(Heard.of(post.text[:LISTED_CHARACTERS]))

    return not all(is_copy(*each) for each in decided.blamed_instead(db, post))


def _approved_before_the_edit(db: Transaction, posts: Sequence[Posted]) -> list[Posted]:
    edits = [post for post in posts if isinstance(post, StoredRevision) and post.number > 1]
    approved = history.approved_texts(db, [post.post_id for post in edits]) if edits else {}
    return [
        post
        for post in edits
        if (before := approved.get(post.post_id))
        and (before.text or before.picture_keys)
        and (wording(before.text), before.picture_keys) == (wording(post.text), post.picture_keys)
    ]


def _sounds(text: str, *also: str) -> set[Heard]:
    """As written too, since the restorer may read one copy otherwise than the next."""
    return {Heard.of(each[:LISTED_CHARACTERS]) for each in {text, *filter(None, also)}}


def _near(sounds: set[Heard], post: Posted) -> set[int]:
    return {mark for heard in sounds for mark in near_fingerprints(heard.sound, post.community)}
