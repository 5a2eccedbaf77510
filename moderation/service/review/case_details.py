"""Gather all that a moderator needs to decide on one post."""

from dataclasses import dataclass
from datetime import UTC, datetime

from moderation.domain.callers import Caller
from moderation.domain.policy import Policy
from moderation.domain.posts import Post, Revision
from moderation.domain.review.audit import Entry
from moderation.domain.review.cases import CaseState, CaseStatus, Complaint
from moderation.domain.review.listings import ListedPost
from moderation.service.look_up import look_up, visible
from moderation.service.review.waves import copies_of
from moderation.store import audit
from moderation.store.database import Database
from moderation.store.review import cases, history, listings, review_queue

LARGEST_WAVE = 200
_NEIGHBOURS = 3
_LISTED = 8
_COMPARED = 250


@dataclass(frozen=True, kw_only=True)
class CaseDetails:
    line: ListedPost
    post: Post
    revision: Revision  # the one in question, which need not be the latest
    earlier: list[Revision]
    case: CaseState | None
    complaints: list[Complaint]
    wave: list[ListedPost]
    neighbours: list[ListedPost]
    by_author: list[ListedPost]
    log: list[Entry]


def case_details(
    database: Database, caller: Caller, revision_id: int, policy: Policy
) -> CaseDetails:
    now = datetime.now(UTC)
    with database.reading() as db:
        stored = visible(history.find_revision(db, revision_id), caller)
    post = look_up(database, caller, stored.post_id, policy.strikes)
    *earlier, revision = (*post.earlier, post)[: stored.number]
    with database.reading() as db:
        case = cases.find_case(db, stored, now)
        neighbours = listings.neighbours(db, stored, _NEIGHBOURS)
        [line] = [each for each in neighbours if each.id == stored.id]
        is_open = case and case.status is CaseStatus.OPEN
        near = review_queue.due_near(db, caller, line, now, _COMPARED) if is_open else []
        log = audit.entries(db, caller.communities, 4 * _LISTED, post_id=post.id)
        return CaseDetails(
            line=line,
            post=post,
            revision=revision,
            earlier=earlier[::-1][:_LISTED],
            case=case,
            complaints=cases.complaints_of(db, stored, _LISTED),
            wave=copies_of(line, near)[:LARGEST_WAVE],
            neighbours=neighbours,
            by_author=listings.by_same_author(db, stored, _LISTED),
            log=list(log.values()),
        )
