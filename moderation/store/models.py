"""The promoted bundles and the candidate, with their files."""

from collections.abc import Callable, Collection, Mapping

import sqlalchemy as sa

from moderation.domain.models import Deployed, Lineup
from moderation.store.schema import model_files, models

_NEWEST_FIRST = models.select().order_by(models.c.id.desc())


def lineup(connection: sa.Connection) -> Lineup:
    found: dict[bool, list[Deployed]] = {False: [], True: []}
    for row in connection.execute(_NEWEST_FIRST):
        deployed = Deployed(version=row.version, manifest=row.manifest, since=row.since)
        found[row.shadow].append(deployed)
    return Lineup(promoted=tuple(found[False]), candidate=next(iter(found[True]), None))


def locked_lineup(connection: sa.Connection) -> Lineup:
    """Held against other changes until the commit. Readers do not wait."""
    if connection.dialect.name == "postgresql":
        connection.execute(sa.text("LOCK TABLE models IN SHARE ROW EXCLUSIVE MODE"))
    return lineup(connection)


def add(connection: sa.Connection, model: Deployed, *, shadow: bool) -> None:
    row = {"version": model.version, "manifest": model.manifest, "since": model.since}
    connection.execute(models.insert(), {**row, "shadow": shadow})


def drop_last(connection: sa.Connection, *, shadow: bool) -> None:
    last = sa.select(sa.func.max(models.c.id)).where(models.c.shadow == shadow)
    connection.execute(models.delete().where(models.c.id == last.scalar_subquery()))


def add_files(
    connection: sa.Connection, hashes: Mapping[str, str], read: Callable[[str], bytes]
) -> None:
    """`hashes` is by name. Adapted bundles share all but one small file, which is stored once."""
    stored = set(connection.scalars(sa.select(model_files.c.hash)))
    for digest, name in {d: name for name, d in hashes.items() if d not in stored}.items():
        connection.execute(model_files.insert(), {"hash": digest, "content": read(name)})


def keep_files(connection: sa.Connection, hashes: Collection[str]) -> None:
    connection.execute(model_files.delete().where(model_files.c.hash.not_in(hashes)))


def read_file(connection: sa.Connection, digest: str) -> bytes | None:
    content: bytes | None = connection.scalar(
        sa.select(model_files.c.content).where(model_files.c.hash == digest)
    )
    return content
