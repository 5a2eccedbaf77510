"""Until schema 0013, one column held both confirmed and unanswered mutes."""

from contextlib import closing
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa
from alembic import command

from moderation.store.database import Database
from moderation.store.schema import deliveries
from tests.store.test_upgrade import store_first_schema


def test_a_mute_is_unanswered_if_its_last_attempt_failed_or_never_ended(settings, monkeypatch):
    upgrade, end = command.upgrade, datetime.now(UTC) + timedelta(hours=1)
    ways = {"confirmed": {}, "failed": {"error": "timeout"}, "stopped": {"leased_until": end}}
    with monkeypatch.context() as patch:
        patch.setattr(command, "upgrade", lambda config, _: upgrade(config, "0001"))
        with closing(Database(settings)) as old, old.writing() as db:
            store_first_schema(db)
        patch.setattr(command, "upgrade", lambda config, _: upgrade(config, "0005"))
        with closing(Database(settings)) as old, old.writing() as db:
            mute = {"revision_id": 1, "task": "mute", "status": "pending", "muted_until": end}
            add = deliveries.insert().values(**mute, round=1, attempts=1, due_at=end)
            for name, more in ways.items():
                db.execute(add.values(connection=name, **more))

    with closing(Database(settings)) as database, database.reading() as db:
        ends = sa.select(*deliveries.c["muted_until", "perhaps_muted_until"])
        found = db.execute(ends.order_by(deliveries.c.connection)).all()
    assert found == [(end, None), (None, end), (None, end)]
