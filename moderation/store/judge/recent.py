"""What was said just before a post. It reads posts, judged or not, so no worker waits for another.

Each query serves a whole batch, and reads a bounded stretch of an index for each post.
"""

import time
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB

from moderation.domain.conduct import COMPARED_CHARACTERS, Chatter, Said
from moderation.domain.findings import Findings
from moderation.domain.review.cases import Outcome
from moderation.store.bulk import Listed, among, as_columns
from moderation.store.judge.verdict_rows import FINDINGS, to_findings
from moderation.store.review.history import WITH_DECISIONS
from moderation.store.review.strikes import Author
from moderation.store.schema import MAY_BE_NOTABLE, decisions, revisions
from moderation.text.copies import short_gist

NOW = 2**62  # stands for the id of a text that is not stored


class Before(NamedTuple):
    community: str
    author: str
    id: int


class Stored(NamedTuple):
    text: str  # all of it
    findings: Findings | None  # if there are any that are of the text alone
    outcomes: list[tuple[datetime, str]]  # of the decisions on it, oldest first

    def was_approved(self, at: datetime | None) -> bool:
        """With no time, whether it is now."""
        made = [outcome for when, outcome in self.outcomes if at is None or when <= at]
        return made[-1:] == [Outcome.APPROVE]


_IS_NEW_POST = (revisions.c.number == 1) & ~revisions.c.is_name
_KINDS: dict[str, sa.ColumnElement[bool]] = {
    "new": _IS_NEW_POST,
    "notable": sa.and_(MAY_BE_NOTABLE, ~revisions.c.is_name, ~among(revisions.c.id, "calm")),
    "any": ~revisions.c.is_name,
}
_JUDGED = (
    sa.select(*revisions.c["id", "text", "picture_keys"], *FINDINGS)
    .add_columns(*decisions.c["outcome", "decided_at"])
    .select_from(WITH_DECISIONS)
    .where(among(revisions.c.id, "ids"))
    .order_by(decisions.c.id)
)
_MARK_NOTABLE = revisions.update().where(among(revisions.c.id, "ids")).values(notable=True)
_HERE = revisions.c.community == sa.bindparam("community")
_IDS_BACK = sa.select(revisions.c.id).where(_HERE).order_by(revisions.c.id.desc())
_FLOOR = _IDS_BACK.where(revisions.c.id < sa.bindparam("first")).offset(sa.bindparam("skip"))
_LEAST = sa.func.coalesce(_FLOOR.limit(1).correlate(None).scalar_subquery(), 0)
_IN_COMMUNITY = as_columns(
    sa.select(revisions.c.id).where(_HERE, revisions.c.id.between(_LEAST, sa.bindparam("last")))
)
_JULIAN_1970 = 210_866_760_000_000  # milliseconds
_KEPT_SECONDS, _KEPT_COMMUNITIES = 2, 64


class Chatters:
    """Reads a community's latest posts, for one thread.

    One small batch after another asks for nearly the same ones. The database always says which
    they are, but what they hold is kept for a moment.
    """

    def __init__(self) -> None:
        self._kept: dict[str, Chatter] = {}
        self._in_batch: dict[int, tuple[float, str | None, str]] = {}
        self._since = time.monotonic()

    def begin_batch(self, new_posts: Iterable[Said]) -> None:
        """With those of its posts that are neither edits nor names, which need no reading."""
        if time.monotonic() - self._since > _KEPT_SECONDS:
            self._kept, self._since = {}, time.monotonic()
        self._in_batch = {each.id: (each.at, each.author, each.text) for each in new_posts}

    def of(self, db: sa.Connection, community: str, first: int, last: int, most: int) -> Chatter:
        """From `most` posts before the first up to the last. An edit or a name has no author.

        The next call for the community changes it in place.
        """
        values = {"community": community, "first": first, "last": last, "skip": most - 1}
        ids = array("q", sorted(db.execute(_IN_COMMUNITY, values).scalar_one()))
        if len(self._kept) > _KEPT_COMMUNITIES:
            self._kept.clear()
        kept = self._kept.setdefault(community, Chatter(array("q"), array("d"), [], [], []))
        outdated = bisect_left(kept.ids, ids[0]) if ids else 0
        # A post that was committed late, or deleted, leaves the kept ones out of step.
        if kept.ids[outdated:] != ids[: len(kept.ids) - outdated]:
            outdated = len(kept.ids)
        for column in kept:
            del column[:outdated]
        for at, author, text in self._read(db, new := ids[len(kept.ids) :]):
            kept.times.append(at)
            kept.authors.append(author)
            kept.texts.append(text)
            kept.gists.append(short_gist(text))
        kept.ids.extend(new)
        return kept

    def _read(self, db: sa.Connection, ids: Sequence[int]) -> list[tuple[float, str | None, str]]:
        known = {each: self._in_batch[each] for each in ids if each in self._in_batch}
        if missing := [each for each in ids if each not in known]:
            read, times, *rest = db.execute(_said(db.dialect.name), {"ids": missing}).one()
            known.update(zip(read, zip(_in_seconds(times), *rest, strict=True), strict=True))
        return [known[each] for each in ids]


def by_author(
    db: sa.Connection,
    wanted: Collection[Before],
    kind: str,
    most: int,
    since: datetime,
    calm: Collection[int],
) -> dict[Before, list[Said]]:
    """The author's latest posts of one of `_KINDS`, oldest first, if there are any.

    `calm` has the ids of posts that have no verdict yet, but are known not to be notable.
    """
    keys, found = list(wanted), defaultdict(list)
    values = {"wanted": keys, "most": most, "since": since, "calm": calm}
    numbers, ids, times, *rest = db.execute(_by_author(db.dialect.name, kind), values).one()
    for number, said in zip(numbers, map(Said, ids, _in_seconds(times), *rest), strict=True):
        found[number].append(said)
    return {keys[number]: sorted(said) for number, said in found.items()}


def first_posts(db: sa.Connection, authors: Collection[Author]) -> dict[Author, tuple[int, float]]:
    """The id and the time of each author's first post, if they have one."""
    if not (keys := list(authors)):
        return {}
    wanted = [(*author, NOW) for author in keys]
    numbers, ids, times = db.execute(_first_posts(db.dialect.name), {"wanted": wanted}).one()
    firsts = zip(numbers, ids, _in_seconds(times), strict=True)
    return {keys[number]: (first, at) for number, first, at in firsts}


def judged(db: sa.Connection, ids: Collection[int]) -> dict[int, Stored]:
    found: dict[int, Stored] = {}
    for row in db.execute(_JUDGED, {"ids": ids}):
        findings = None if row.basis is None or row.picture_keys else to_findings(row)
        own = found.setdefault(row.id, Stored(row.text, findings, []))
        if row.outcome:
            own.outcomes.append((row.decided_at, row.outcome))
    return found


def mark_notable(db: sa.Connection, ids: Collection[int]) -> None:
    if ids:
        db.execute(_MARK_NOTABLE, {"ids": ids})


@cache
def _by_author(dialect: str, kind: str) -> sa.Select[*tuple[Any, ...]]:
    query, theirs = _for_each(dialect, _KINDS[kind], revisions.c.id.desc(), sa.bindparam("most"))
    said = query.add_columns(*theirs.c["author", "channel"], _start(theirs), theirs.c.picture_keys)
    return as_columns(said.where(theirs.c.sent_at >= sa.bindparam("since")))


@cache
def _first_posts(dialect: str) -> sa.Select[*tuple[Any, ...]]:
    return as_columns(_for_each(dialect, ~revisions.c.is_name, revisions.c.id, 1)[0])


@cache
def _said(dialect: str) -> sa.Select[*tuple[Any, ...]]:
    author = sa.case((_IS_NEW_POST, revisions.c.author))
    said = sa.select(revisions.c.id, _milliseconds(dialect, revisions), author, _start(revisions))
    return as_columns(said.where(among(revisions.c.id, "ids")))


def _for_each(
    dialect: str, which: sa.ColumnElement[bool], order: sa.ColumnElement[int], most: Any
) -> tuple[sa.Select[*tuple[Any, ...]], sa.FromClause]:
    """The posts that each `Before` asks for: its own number, and their ids and times.

    It comes with their table. The `Before`s are one parameter, so that it is compiled only once.
    """
    listed, value = sa.bindparam("wanted", type_=Listed), sa.column("value", sa.JSON)
    if dialect == "sqlite":
        wanted = sa.func.json_each(listed).table_valued(value, "key")
    else:
        elements = sa.func.jsonb_array_elements(sa.cast(listed, JSONB))
        wanted = elements.table_valued(value, with_ordinality="key").render_derived()
    community, author, before = (wanted.c.value[at].as_string() for at in range(3))
    asked = revisions.select().where(revisions.c.community == community, which)
    asked = asked.where(revisions.c.author == author, revisions.c.id < before.cast(sa.BigInteger))
    asked = asked.order_by(order).limit(most).correlate(wanted)
    number: sa.ColumnElement[int]
    theirs: sa.FromClause
    if dialect == "sqlite":  # it has no LATERAL
        number, theirs = wanted.c.key, revisions.alias()
        joined = wanted.join(theirs, theirs.c.id.in_(asked.with_only_columns(revisions.c.id)))
    else:
        number, theirs = wanted.c.key - 1, asked.lateral()
        joined = wanted.join(theirs, sa.true())
    return sa.select(number, theirs.c.id, _milliseconds(dialect, theirs)).select_from(
        joined
    ), theirs


def _start(posts: sa.FromClause) -> sa.ColumnElement[str]:
    return sa.func.substr(posts.c.text, 1, COMPARED_CHARACTERS)


def _milliseconds(dialect: str, posts: sa.FromClause) -> sa.ColumnElement[int]:
    """Since 1970. A whole number is written and read several times as fast as a date."""
    if dialect == "sqlite":
        days = sa.func.julianday(posts.c.sent_at, type_=sa.Double)
        return sa.cast(days * 86_400_000 + 0.5, sa.BigInteger) - _JULIAN_1970
    seconds = sa.func.date_part("epoch", posts.c.sent_at, type_=sa.Double)
    return sa.cast(seconds * 1000, sa.BigInteger)


def _in_seconds(milliseconds: Iterable[int]) -> list[float]:
    return [each / 1000 for each in milliseconds]
