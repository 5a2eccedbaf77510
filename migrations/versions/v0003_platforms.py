"""Where posts came from, and the outbox."""

import sqlalchemy as sa
from alembic import op
from moderation.migrations.versions.v0001_first_schema import SERIAL, TIME, create

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    origin = dict.fromkeys(("post_id", "reference", "connection"), sa.Text)
    create("origins", {**origin, "stamp": sa.Double}, {}, key_length=2)
    create(
        "deliveries",
        {
            **dict.fromkeys(("id", "revision_id"), SERIAL),
            **dict.fromkeys(("connection", "task", "status"), sa.Text),
            **dict.fromkeys(("round", "attempts"), sa.Integer),
            "due_at": TIME,
        },
        {"leased_until": TIME, "muted_until": TIME, "error": sa.Text},
        sa.ForeignKeyConstraint(["revision_id"], ["revisions.id"], "fk_deliveries_revision_id"),
        sa.UniqueConstraint(
            "revision_id", "connection", "task", name="uq_deliveries_revision_id_connection_task"
        ),
    )
    op.create_index("ix_deliveries_due", "deliveries", ["status", "connection", "due_at"])
    op.create_index("ix_deliveries_muted_until", "deliveries", ["muted_until"])
