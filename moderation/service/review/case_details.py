"""Gather all that a moderator needs to decide on one post."""

from dataclasses import dataclass
from datetime import UTC, datetime

from moderation.domain.callers import Caller
from moderation.domain.errors import NotFoundError
from moderation.domain.messages import Message
from moderation.domain.policy import Policy
from moderation.domain.posts import Post, Revision
from moderation.domain.review.audit import AuditFilters, Entry
from moderation.domain.review.cases import CaseState, FiledComplaint
from moderation.domain.review.listings import ListedCase, ListedPost
from moderation.service.look_up import look_up_in, visible
from moderation.service.review.waves import may_join
from moderation.store import audit
from moderation.store.database import Database
from moderation.store.pictures.files import Copies, find_copy, kept_copies
from moderation.store.review import cases, complaints, history, listings, review_queue

COMPLAINTS_SHOWN = 100
_NEIGHBOURS = 3
_LISTED = 8


@dataclass(frozen=True, kw_only=True)
class CaseDetails:
    line: ListedPost  # the latest text
    post: Post
    earlier: list[Revision]  # newest first
    pictures: dict[int, Copies]  # by revision
    case: CaseState | None
    complaints: list[FiledComplaint]
    reported: dict[int, str]  # the texts that they are about, by revision
    copies: list[ListedCase]  # the rest of the wave that the moderator holds
    neighbours: list[ListedPost]
    struck: list[ListedPost]
    by_author: list[ListedPost]
    log: list[Entry]


def case_details(
    database: Database, caller: Caller, revision_id: int, policy: Policy
) -> CaseDetails:
    """Any of a post's revisions leads to its case."""
    now = datetime.now(UTC)
    # One moment, so that the case's version vouches for all that is shown with it.
    with database.snapshot() as db:
        asked = visible(history.find_revision(db, revision_id), caller)
        stored = visible(history.latest_revision(db, asked.post_id), caller)
        post = look_up_in(db, caller, stored.post_id, policy.strikes)
        case = cases.find_case(db, post.id, now)
        neighbours = listings.neighbours(db, stored, _NEIGHBOURS)
        holds = case and case.holder == caller.id
        held = review_queue.held_by(db, caller, now) if holds else []
        if not all(may_join(each) for each in held if each.id == stored.id):
            held = []
        log = audit.entries(db, caller.communities, AuditFilters(post_id=post.id), 4 * _LISTED)
        struck = listings.struck(db, stored, policy.strikes.counted_since(now), _LISTED)
        filed = complaints.complaints_of(db, case.id, COMPLAINTS_SHOWN) if case else []
        reported = {each.revision for each in filed}
        earlier = [
            each
            for age, each in enumerate(reversed(post.earlier))
            if age < _LISTED
            or each.revision == asked.number
            or (each.revision in reported and each.verdict and each.verdict.pictures)
        ]
        return CaseDetails(
            line=next(each for each in neighbours if each.id == stored.id),
            post=post,
            earlier=earlier,
            pictures=kept_copies(db, post.id, [each.revision for each in (post, *earlier)]),
            case=case,
            complaints=filed,
            reported=history.texts_of(db, post.id, reported),
            copies=[each for each in held if each.id != stored.id and may_join(each)],
            neighbours=neighbours,
            struck=struck,
            by_author=[e for e in listings.by_same_author(db, stored, _LISTED) if e not in struck],
            log=list(log.values()),
        )


def kept_picture(database: Database, caller: Caller, revision_id: int, number: int) -> bytes:
    """The smaller copy, a JPEG, of a revision's picture. The first has the number 1."""
    with database.reading() as db:
        post = visible(history.find_revision(db, revision_id), caller)
        for key in post.picture_keys.split()[number - 1 : number]:
            if copy := find_copy(db, post.post_id, key):
                return copy
    raise NotFoundError(Message("this picture is not kept"))
