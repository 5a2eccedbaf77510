"""Each policy that has been in force. The latest is the one that every process applies."""

import json
from dataclasses import fields
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from moderation.domain.policy import Policy
from moderation.domain.review.audit import Entry, Event
from moderation.domain.saved_policy import SavedPolicy, Saving, Source
from moderation.store.audit import record
from moderation.store.clauses import lock_by_name
from moderation.store.schema import policies

_SAVINGS = sa.select(
    policies.c.id.label("number"), *policies.c["version", "source", "saved_by", "saved_at"]
).order_by(policies.c.id.desc())
# The last release only noted its policies, and kept them in force by the file alone.
_LATEST = sa.select(sa.func.max(policies.c.id)).where(policies.c.source.is_not(None))


class Mark(NamedTuple):
    """Digests of the configuration file's policy, as it stood when it was last taken up."""

    values: str = ""
    lists: str = ""


def lock(db: sa.Connection) -> None:
    lock_by_name(db, ["the policy"])


def latest_number(db: sa.Connection) -> int | None:
    number: int | None = db.scalar(_LATEST)
    return number


def find(db: sa.Connection, number: int) -> SavedPolicy | None:
    query = _SAVINGS.add_columns(*policies.c["content", "text"]).where(policies.c.id == number)
    if (row := db.execute(query).first()) is None:
        return None
    return SavedPolicy(
        **_saving(row), policy=Policy.model_validate_json(row.content), text=row.text
    )


def history(db: sa.Connection, limit: int) -> list[Saving]:
    return [Saving(**_saving(row)) for row in db.execute(_SAVINGS.limit(limit))]


def mark_of(db: sa.Connection, number: int) -> Mark:
    query = sa.select(*policies.c["file_values", "file_lists"]).where(policies.c.id == number)
    return Mark(*db.execute(query).one())


def set_mark(db: sa.Connection, number: int, mark: Mark) -> None:
    db.execute(policies.update().where(policies.c.id == number).values(_columns(mark)))


def was_taken_up(db: sa.Connection, mark: Mark) -> bool:
    return db.scalar(sa.select(policies.c.id).filter_by(**_columns(mark)).limit(1)) is not None


def add(
    db: sa.Connection,
    policy: Policy,
    text: str | None,
    source: Source,
    actor: str,
    mark: Mark,
    now: datetime,
) -> None:
    # Without the defaults, so that those of a later release hold.
    content = json.dumps({**policy.written(), "list_files": policy.list_files}, ensure_ascii=False)
    saved = {"source": source, "saved_by": actor, "saved_at": now, "text": text}
    db.execute(
        policies.insert().values(version=policy.version, content=content, **saved, **_columns(mark))
    )
    record(db, Entry(at=now, actor=actor, event=Event.POLICY, detail=policy.version))


def _columns(mark: Mark) -> dict[str, str]:
    return {"file_values": mark.values, "file_lists": mark.lists}


def _saving(row: Any) -> dict[str, Any]:
    given = {field.name: getattr(row, field.name) for field in fields(Saving)}
    return given | {"source": row.source and Source(row.source)}
