"""Pieces of SQL that several queries share."""

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from moderation.domain.callers import Communities


def insert(connection: sa.Connection, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
    """An insert that can say what to do on a conflict."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def within(table: sa.Table, communities: Communities) -> sa.ColumnElement[bool]:
    return sa.true() if communities is None else table.c.community.in_(communities)
