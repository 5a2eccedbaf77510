"""Let senders take turns in the queue, and know an erased text when it is sent again."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("revisions", sa.Column("sender", sa.Text, nullable=False, server_default=""))
    op.add_column("revisions", sa.Column("erased_mark", sa.Text))
    pending = sa.text("status = 'pending'")
    op.drop_index("ix_revisions_waiting", "revisions")
    op.create_index(
        "ix_revisions_waiting",
        "revisions",
        ["sender", "community", "id"],
        sqlite_where=pending,
        postgresql_where=pending,
    )
