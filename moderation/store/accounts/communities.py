"""The communities that posts have come from."""

import sqlalchemy as sa

from moderation.store.schema import revisions


def with_posts(db: sa.Connection, limit: int) -> list[str]:
    """It hops through the index from one name to the next, where DISTINCT would read all of it."""
    first = sa.select(sa.func.min(revisions.c.community).label("name"))
    names = first.cte(recursive=True)
    following = first.where(revisions.c.community > names.c.name).scalar_subquery()
    names = names.union_all(sa.select(following).where(names.c.name.is_not(None)))
    return list(db.scalars(sa.select(names.c.name).where(names.c.name.is_not(None)).limit(limit)))


def has_posts(db: sa.Connection, name: str) -> bool:
    first = sa.select(sa.func.min(revisions.c.community)).where(revisions.c.community >= name)
    return bool(db.scalar(first) == name)
