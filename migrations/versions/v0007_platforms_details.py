"""Keep what a platform says of a post beside its text, and the feed of events."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

_TIME = sa.DateTime(timezone=True)
_SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("posts", sa.Column("resent_at", _TIME))
    op.add_column("revisions", sa.Column("sent_at", _TIME))
    op.add_column("revisions", sa.Column("author_name", sa.Text))
    op.add_column("revisions", sa.Column("metadata", sa.JSON))
    op.add_column(
        "revisions", sa.Column("mentions", sa.Integer, nullable=False, server_default="0")
    )
    for flag in ("has_attachment", "exempt", "is_name"):
        column = sa.Column(flag, sa.Boolean, nullable=False, server_default=sa.false())
        op.add_column("revisions", column)
    op.execute("UPDATE revisions SET sent_at = received_at")
    op.add_column("deliveries", sa.Column("ordered_at", _TIME))
    op.execute("UPDATE deliveries SET ordered_at = due_at")
    op.create_table(
        "events",
        sa.Column("id", _SERIAL, nullable=False),
        sa.Column("position", sa.BigInteger),
        sa.Column("type", sa.Text, nullable=False),
        sa.Column("at", _TIME, nullable=False),
        sa.Column("revision_id", _SERIAL, nullable=False),
        sa.Column("decision_id", _SERIAL),
        sa.Column("muted_until", _TIME),
        sa.PrimaryKeyConstraint("id", name="pk_events"),
        sa.ForeignKeyConstraint(["revision_id"], ["revisions.id"], name="fk_events_revision_id"),
    )
    op.create_index("ix_events_position", "events", ["position", "id"])
