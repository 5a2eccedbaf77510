"""A database as the last release left it."""

from contextlib import closing
from datetime import UTC, datetime
from unittest.mock import patch

import sqlalchemy as sa

from moderation.store import migrate
from moderation.store.database import Database

RELEASED = "0005"


def store_released(settings, text="as it was"):
    then, tables = datetime(2024, 5, 1, 12, tzinfo=UTC), sa.MetaData()
    place = {"community": "", "channel": "", "author": "ann"}
    state = {"status": "pending", "attempts": 0, "received_at": then}
    rows = {
        "keys": {"name": "old", "role": "admin", "secret_hash": "x", "created_at": then},
        "posts": {"id": "post-1", "latest_revision": 1, **place},
        "revisions": {"post_id": "post-1", "number": 1, "text": text, **place, **state},
    }
    with (
        patch.object(migrate, "latest_schema", lambda: RELEASED),
        closing(Database(settings)) as database,
        database.writing() as db,
    ):
        tables.reflect(db)
        for name, values in rows.items():
            db.execute(tables.tables[name].insert().values(values))
