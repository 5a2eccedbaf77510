"""A post's case: open it, read it, and change it. Whoever changes one first locks its post."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from moderation.domain.posts import StoredRevision
from moderation.domain.review.cases import (
    NO_CASE,
    PERSONAL,
    URGENT,
    CaseKind,
    CaseState,
    CaseStatus,
    by_urgency,
    deadline,
)
from moderation.store.clauses import copy_search_keys
from moderation.store.schema import (
    IS_WAITING,
    NOTABLE,
    cases,
    decisions,
    grounds,
    keys,
    notes,
    revisions,
    skips,
    verdicts,
)
from moderation.store.submit.ids import new_id
from moderation.store.submit.posts import lock_posts

UNCLAIMED = {"claimed_by": None, "claimed_until": None, "claimed_version": None}
_waiting = sa.select(grounds.c.kind).where(grounds.c.case_id == cases.c.id, IS_WAITING)
KINDS = _waiting.with_only_columns(sa.func.aggregate_strings(grounds.c.kind, " ")).scalar_subquery()
_heard = verdicts.alias("heard")
# Of a ground: the text that it is about asked for help, whatever the post says now.
IS_CRY = sa.exists().where(_heard.c.revision_id == grounds.c.revision_id, _heard.c.needs_help)
# Not as EXISTS, for which PostgreSQL would hash the whole table.
CRY_WAITS = _waiting.where(IS_CRY).limit(1).scalar_subquery().is_not(None)
_STATES = sa.select(cases, KINDS.label("kinds"), keys.c.name.label("claimant")).outerjoin(keys)
# Who claimed it stays known, so that they cannot decide what they have not seen.
_LAPSED = {"claimed_until": None}
_older = revisions.alias("older")
# Of a revision: an old text came again with no time of its own, so it may be no edit.
_MAY_BE_RETRY = sa.exists().where(
    _older.c.post_id == revisions.c.post_id,
    _older.c.number < revisions.c.number,
    _older.c.text == revisions.c.text,
    _older.c.picture_keys == revisions.c.picture_keys,
    revisions.c.sent_at == revisions.c.received_at,
)


class NewCase(NamedTuple):
    """One more ground for a moderator to look at a post."""

    revision: StoredRevision
    kind: CaseKind
    severity: float
    wave: str | None = None  # cases of one community that share it are decided as one
    reporter: str = ""
    reason: str = ""


def to_kinds(listed: str | None) -> tuple[CaseKind, ...]:
    return by_urgency((listed or "").split())


def find_cases(
    db: sa.Connection, post_ids: Collection[str], now: datetime, *, lock: bool = False
) -> dict[str, CaseState]:
    """By post. A lock keeps claims off them until the commit."""
    own = cases.c.post_id.in_(post_ids)
    if lock:
        db.execute(sa.select(cases.c.id).where(own).order_by(cases.c.id).with_for_update())
    return {row.post_id: _state(row, now) for row in db.execute(_STATES.where(own))}


def find_case(db: sa.Connection, post_id: str, now: datetime) -> CaseState | None:
    return find_cases(db, [post_id], now).get(post_id)


def open_waves(db: sa.Connection, waves: Collection[str]) -> set[tuple[str, str | None]]:
    """Those of them that have a case waiting, each after its community."""
    if not waves:
        return set()
    query = sa.select(*cases.c["community", "wave"]).distinct().where(cases.c.wave.in_(waves))
    rows = db.execute(query.where(cases.c.status == CaseStatus.OPEN))
    return {(row.community, row.wave) for row in rows}


def open_cases(
    db: sa.Connection, new: Sequence[NewCase], now: datetime, deadline_hours: float
) -> list[NewCase]:
    """Add the grounds to their posts' cases.

    Returns those that put a case in the queue, or that make it urgent or more than a sample.
    """
    opened: list[NewCase] = []
    while new:
        # One ground a post at a time, so that each meets the case as the last one left it.
        firsts = {each.revision.post_id: each for each in reversed(new)}
        opened += _open(db, list(firsts.values())[::-1], now, deadline_hours)
        new = [each for each in new if firsts[each.revision.post_id] is not each]
    return opened


def _open(db: sa.Connection, new: list[NewCase], now: datetime, hours: float) -> list[NewCase]:
    post_ids = [each.revision.post_id for each in new]
    latest, known = lock_posts(db, post_ids), find_cases(db, post_ids, now, lock=True)
    created: list[dict[str, Any]] = []
    added, opened = [], []
    for each in new:
        post, case = each.revision, known.get(each.revision.post_id)
        case_id, version = (case.id, case.version + 1) if case else (new_id(), NO_CASE + 1)
        due = deadline(now, each.severity, hours)
        values: dict[str, Any] = {"version": version, "deadline": due, "priority": each.severity}
        if each.wave:
            values["wave"] = each.wave
        # Only the first of its kind, or a stream of reports would stop anyone deciding the case.
        if each.kind in PERSONAL and not (case and each.kind in case.kinds):
            values["required_version"] = version
        if case and case.is_open:
            values["deadline"] = min(due, case.deadline)
            values["priority"] = max(each.severity, case.priority)
            is_news = case.priority < URGENT <= each.severity or case.kinds == (CaseKind.SAMPLE,)
        else:
            values = {"status": CaseStatus.OPEN, "opened_at": now, "wave": None} | values
            values |= {"escalated": False, **_LAPSED} if case else {}
            is_news = True
        if is_news:
            opened.append(each)
        if case is None:
            created.append(
                {"id": case_id, "post_id": post.post_id, "community": post.community}
                | {"revision_id": _revision_id(db, post, latest[post.post_id])}
                | {"required_version": NO_CASE, **values}
            )
        else:
            change(db, case.id, **values)
            if is_news:
                db.execute(skips.delete().where(skips.c.case_id == case.id))
        added.append(
            {"case_id": case_id, "revision_id": post.id, "version": version, "filed_at": now}
            | {"kind": each.kind, "reporter": each.reporter, "reason": each.reason}
        )
    if created:
        db.execute(cases.insert(), created)
        copy_search_keys(db, [each["post_id"] for each in created])
    db.execute(grounds.insert(), added)
    return opened


def escalate(db: sa.Connection, case: CaseState, category: str | None) -> None:
    change(db, case.id, escalated=True, category=category, **NOTABLE, **UNCLAIMED)
    db.execute(skips.delete().where(skips.c.case_id == case.id))


def perhaps_retried(db: sa.Connection, latest: Mapping[str, int]) -> set[str]:
    """Those of the posts whose revision of this number may be a late retry."""
    if not latest:
        return set()
    own = sa.tuple_(revisions.c.post_id, revisions.c.number).in_(list(latest.items()))
    query = sa.select(revisions.c.post_id).where(revisions.c.post_id.in_(latest), own)
    return set(db.scalars(query.where(_MAY_BE_RETRY)))


def withdraw_reviews(db: sa.Connection, edits: Sequence[StoredRevision]) -> None:
    """These texts have been judged, so the verdicts on earlier ones no longer ask for a look.

    Someone who took back a cry for help may still need it, so that one stays. All stay if the
    new text may be a late retry.
    """
    if edits:
        edited = sa.select(revisions.c.post_id).where(
            revisions.c.id.in_([each.id for each in edits]), ~_MAY_BE_RETRY
        )
        own = sa.select(cases.c.id).where(cases.c.post_id.in_(edited))
        _withdraw(
            db,
            grounds.c.case_id.in_(own),
            grounds.c.kind == CaseKind.REVIEW,
            grounds.c.revision_id.not_in([each.id for each in edits]),
            ~IS_CRY,
        )


def erase_from_cases(db: sa.Connection, revision_ids: Sequence[int]) -> None:
    """Notes and reasons may quote these texts. Only a person's own plea keeps a case open."""
    posts = sa.select(revisions.c.post_id).where(revisions.c.id.in_(revision_ids))
    copy_search_keys(db, lock_posts(db, db.scalars(posts).all()))
    db.execute(notes.delete().where(notes.c.revision_id.in_(revision_ids)))
    db.execute(
        decisions.update().where(decisions.c.revision_id.in_(revision_ids)).values(note=None)
    )
    theirs = grounds.c.revision_id.in_(revision_ids)
    db.execute(grounds.update().where(theirs).values(reason=""))
    db.execute(cases.update().where(cases.c.revision_id.in_(revision_ids)).values(NOTABLE))
    _withdraw(db, theirs, grounds.c.kind.not_in(PERSONAL))


def change(db: sa.Connection, case_id: str, **values: Any) -> None:
    db.execute(cases.update().where(cases.c.id == case_id).values(values))


def _withdraw(db: sa.Connection, *which: sa.ColumnElement[bool]) -> None:
    withdrawn = grounds.update().where(IS_WAITING, *which).values(waiting=False)
    if case_ids := db.scalars(withdrawn.returning(grounds.c.case_id)).all():
        idle = cases.update().where(
            cases.c.id.in_(case_ids), ~cases.c.escalated, ~_waiting.exists()
        )
        db.execute(idle.values(status=CaseStatus.SUPERSEDED, **_LAPSED))


def _revision_id(db: sa.Connection, post: StoredRevision, number: int) -> int:
    if post.number == number:
        return post.id
    query = sa.select(revisions.c.id).filter_by(post_id=post.post_id, number=number)
    return int(db.execute(query).scalar_one())


def _state(row: Any, now: datetime) -> CaseState:
    return CaseState(
        id=row.id,
        status=CaseStatus(row.status),
        kinds=to_kinds(row.kinds),
        priority=row.priority,
        version=row.version,
        required_version=row.required_version,
        opened_at=row.opened_at,
        deadline=row.deadline,
        escalated=row.escalated,
        category=row.category,
        claimed_by=row.claimed_by,
        claimed_version=row.claimed_version,
        claimant=row.claimant,
        held=row.claimed_until is not None and row.claimed_until > now,
    )
