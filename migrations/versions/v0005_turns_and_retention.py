"""Index the waiting posts by community, and the kept texts by age."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.drop_index("ix_revisions_pending", "revisions")
    for name, columns, rows in (
        ("ix_revisions_waiting", ["community", "id"], sa.text("status = 'pending'")),
        ("ix_revisions_kept", ["received_at"], sa.text("status IN ('judged', 'failed')")),
    ):
        op.create_index(name, "revisions", columns, sqlite_where=rows, postgresql_where=rows)
