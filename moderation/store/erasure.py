"""Take texts out of the database, and leave all that was decided about them."""

import json
from collections.abc import Sequence
from datetime import datetime

import sqlalchemy as sa

from moderation.domain.callers import Communities
from moderation.domain.posts import PostStatus
from moderation.domain.review.cases import CaseStatus
from moderation.domain.verdicts import Action, SpanKind
from moderation.store.clauses import contains, within
from moderation.store.pictures.files import erase_pictures
from moderation.store.review.cases import erase_from_cases
from moderation.store.schema import HAS_TEXT, cases, origins, precedents, revisions, verdicts
from moderation.store.scrub import note_erasure
from moderation.store.submit.marks import marks_of
from moderation.store.submit.posts import lock_posts

_AT_ONCE = 500
_NOT_ERASED = revisions.c.status != PostStatus.ERASED
_its_case = sa.select(cases.c.status).where(cases.c.post_id == revisions.c.post_id)
_IS_IDLE = _its_case.scalar_subquery().is_distinct_from(CaseStatus.OPEN)
_EMPTY_DISGUISE = {"start": 0, "end": 0, "kind": SpanKind.DISGUISE}


def by_author(db: sa.Connection, author: str, communities: Communities) -> dict[str, list[int]]:
    """Those that still have their text, by community."""
    kept = sa.select(*revisions.c["community", "id"])
    kept = kept.where(within(revisions, communities), _NOT_ERASED)
    rows = list(db.execute(kept.where(revisions.c.author == author)))
    # A post of theirs that others have written in has no author, but its reference names them.
    nobodys = kept.add_columns(origins.c.reference).where(revisions.c.author.is_(None))
    nobodys = nobodys.join(origins, origins.c.post_id == revisions.c.post_id)
    shared = db.execute(nobodys.where(contains(db, origins.c.reference, '"user"')))
    rows += {row.id: row for row in shared if _poster(row.reference) == author}.values()
    found: dict[str, list[int]] = {}
    for row in rows:
        found.setdefault(row.community, []).append(row.id)
    return found


def _poster(reference: str) -> str | None:
    user = json.loads(reference).get("user")
    return None if user is None else str(user)


def older_than(db: sa.Connection, moment: datetime, limit: int) -> Sequence[int]:
    """Those that wait for a verdict or a moderator are left out."""
    query = sa.select(revisions.c.id).where(HAS_TEXT, revisions.c.received_at < moment, _IS_IDLE)
    return db.scalars(query.order_by(revisions.c.received_at).limit(limit)).all()


def still_idle(db: sa.Connection, ids: Sequence[int]) -> Sequence[int]:
    """Those whose posts have no open case. None can open until the commit."""
    chosen = revisions.c.id.in_(ids)
    # The texts before their posts, as in `erase`, so that the two cannot deadlock.
    posts = sa.select(revisions.c.post_id).where(chosen).order_by(revisions.c.id)
    lock_posts(db, db.scalars(posts.with_for_update(key_share=True)).all())
    return db.scalars(sa.select(revisions.c.id).where(chosen, _IS_IDLE)).all()


def catch_up(copy: sa.Connection, source: sa.Connection) -> bool:
    """Erase from a copy what has been erased from its source since, and say if there was any."""
    erased = sa.select(revisions.c.id).where(revisions.c.status == PostStatus.ERASED)
    count = erased.with_only_columns(sa.func.count(revisions.c.id))
    if copy.scalar(count) == source.scalar(count):
        return False
    with source.execute(erased, execution_options={"yield_per": _AT_ONCE}) as rows:
        for ids in rows.scalars().partitions(_AT_ONCE):
            erase(copy, ids)
    return True


def erase(db: sa.Connection, ids: Sequence[int]) -> int:
    """Returns how many still had their text."""
    kept = sa.select(*revisions.c["id", "text", "picture_keys"]).order_by(revisions.c.id)
    rows = db.execute(kept.where(revisions.c.id.in_(ids), _NOT_ERASED))
    marks = {row.id: marks_of(row.text, row.picture_keys) for row in rows}
    if not (ids := list(marks)):
        return 0
    # First, so that a worker which holds one has either stored its verdict or never will.
    gone = {"text": "", "search_key": "", "status": PostStatus.ERASED, "leased_until": None}
    gone |= {"author_name": None, "metadata": None, "picture_keys": ""}
    db.execute(
        revisions.update().where(revisions.c.id == sa.bindparam("erased")).values(gone),
        [{"erased": each, "erased_mark": mark} for each, mark in marks.items()],
    )
    quoted = {"restored": "", "poll": None, "votes": (), "spans": (), "denied_phrases": ()}
    quoted |= {"masked": None, "signs": None, "pictures": ()}
    theirs = verdicts.update().where(verdicts.c.revision_id.in_(ids))
    # An evasion must stay one, since an edit takes it out of the dashboard's count.
    disguised = verdicts.c.spans.cast(sa.Text).contains(SpanKind.DISGUISE.value)
    evasive = disguised & (verdicts.c.action != Action.ALLOW)
    db.execute(theirs.where(~evasive).values(quoted))
    db.execute(theirs.where(evasive).values(quoted | {"spans": [_EMPTY_DISGUISE]}))
    erase_from_cases(db, ids)  # it waits for a decision under way, which would leave a precedent
    db.execute(precedents.delete().where(precedents.c.revision_id.in_(ids)))
    erase_pictures(db, ids)
    note_erasure(db)
    return len(ids)
