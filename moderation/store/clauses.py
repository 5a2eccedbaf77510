"""Pieces of SQL that several queries share."""

from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from moderation.domain.callers import Communities


def insert(db: sa.Connection, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
    """An insert that can say what to do on a conflict."""
    return sqlite.insert(table) if db.dialect.name == "sqlite" else postgresql.insert(table)


def within(table: sa.Table, communities: Communities) -> sa.ColumnElement[bool]:
    return sa.true() if communities is None else table.c.community.in_(communities)


def add_counts(db: sa.Connection, table: sa.Table, counts: Mapping[Any, int]) -> None:
    """Add to the `posts` of a table of counts, by its primary key."""
    # Every worker takes its rows in the same order, so that two cannot deadlock.
    rows = [dict(zip(table.c.keys(), (*key, counts[key]), strict=True)) for key in sorted(counts)]
    add = insert(db, table)
    more = {"posts": table.c.posts + add.excluded.posts}
    db.execute(add.on_conflict_do_update(index_elements=table.primary_key, set_=more), rows)
