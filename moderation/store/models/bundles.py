"""The promoted bundles and the candidate, with their files."""

from collections.abc import Callable, Collection, Mapping

import sqlalchemy as sa

from moderation.domain.models import DeployedModel, Deployments
from moderation.store.schema import model_files, models

_NEWEST_FIRST = models.select().order_by(models.c.id.desc())


def deployments(db: sa.Connection) -> Deployments:
    found: dict[bool, list[DeployedModel]] = {False: [], True: []}
    for row in db.execute(_NEWEST_FIRST):
        deployed = DeployedModel(version=row.version, manifest=row.manifest, since=row.since)
        found[row.shadow].append(deployed)
    return Deployments(promoted=tuple(found[False]), candidate=next(iter(found[True]), None))


def locked_deployments(db: sa.Connection) -> Deployments:
    """Held against other changes until the commit. Readers do not wait."""
    if db.dialect.name == "postgresql":
        db.execute(sa.text("LOCK TABLE models IN SHARE ROW EXCLUSIVE MODE"))
    return deployments(db)


def add(db: sa.Connection, model: DeployedModel, *, shadow: bool) -> None:
    row = {"version": model.version, "manifest": model.manifest, "since": model.since}
    db.execute(models.insert(), {**row, "shadow": shadow})


def drop_last(db: sa.Connection, *, shadow: bool) -> None:
    last = sa.select(sa.func.max(models.c.id)).where(models.c.shadow == shadow)
    db.execute(models.delete().where(models.c.id == last.scalar_subquery()))


def add_files(db: sa.Connection, hashes: Mapping[str, str], read: Callable[[str], bytes]) -> None:
    """`hashes` is by name. Adapted bundles share all but one small file, which is stored once."""
    stored = set(db.scalars(sa.select(model_files.c.hash)))
    for digest, name in {d: name for name, d in hashes.items() if d not in stored}.items():
        db.execute(model_files.insert(), {"hash": digest, "content": read(name)})


def keep_files(db: sa.Connection, hashes: Collection[str]) -> None:
    db.execute(model_files.delete().where(model_files.c.hash.not_in(hashes)))


def read_file(db: sa.Connection, digest: str) -> bytes | None:
    content: bytes | None = db.scalar(
        sa.select(model_files.c.content).where(model_files.c.hash == digest)
    )
    return content
