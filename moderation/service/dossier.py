"""Gather all that a moderator needs to decide on one post."""

from dataclasses import dataclass
from datetime import UTC, datetime

from moderation.domain.audit import Entry
from moderation.domain.callers import Caller
from moderation.domain.cases import CaseState, CaseStatus, Complaint
from moderation.domain.listings import Line
from moderation.domain.policy import Policy, Rules
from moderation.domain.posts import Post, Revision
from moderation.service.look_up import look_up, visible
from moderation.service.waves import copies_of
from moderation.store import audit, cases, history, lines, queue
from moderation.store.database import Database

LARGEST_WAVE = 200
_NEIGHBOURS = 3
_LISTED = 8
_COMPARED = 250


@dataclass(frozen=True, kw_only=True)
class Dossier:
    line: Line
    post: Post
    revision: Revision  # the one in question, which need not be the latest
    earlier: list[Revision]
    rules: Rules
    case: CaseState | None
    complaints: list[Complaint]
    wave: list[Line]
    neighbours: list[Line]
    by_author: list[Line]
    log: list[Entry]


def dossier(database: Database, caller: Caller, revision_id: int, policy: Policy) -> Dossier:
    now = datetime.now(UTC)
    with database.reading() as connection:
        stored = visible(history.find_revision(connection, revision_id), caller)
    post = look_up(database, caller, stored.post_id, policy.strikes)
    *earlier, revision = (*post.earlier, post)[: stored.number]
    with database.reading() as connection:
        case = cases.find_case(connection, stored, now)
        neighbours = lines.neighbours(connection, stored, _NEIGHBOURS)
        [line] = [each for each in neighbours if each.id == stored.id]
        is_open = case and case.status is CaseStatus.OPEN
        near = queue.due_near(connection, caller, line, now, _COMPARED) if is_open else []
        log = audit.entries(connection, caller.communities, 4 * _LISTED, post_id=post.id)
        return Dossier(
            line=line,
            post=post,
            revision=revision,
            earlier=earlier[::-1][:_LISTED],
            rules=policy.rules_at(post.community, post.channel),
            case=case,
            complaints=cases.complaints_of(connection, stored, _LISTED),
            wave=copies_of(line, near)[:LARGEST_WAVE],
            neighbours=neighbours,
            by_author=lines.by_same_author(connection, stored, _LISTED),
            log=list(log.values()),
        )
