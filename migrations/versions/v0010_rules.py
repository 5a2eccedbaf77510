"""Keep what rules found and recalled with each verdict, and each policy with where it came from."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

_MAY_BE_NOTABLE = sa.text("(status = 'pending' OR notable)")


def upgrade() -> None:
    op.add_column("verdicts", sa.Column("rules", sa.JSON, nullable=False, server_default="[]"))
    op.add_column("verdicts", sa.Column("masked", sa.Text))
    op.add_column("verdicts", sa.Column("signs", sa.JSON))
    op.add_column("verdicts", sa.Column("conduct", sa.JSON))
    for table, flag in (("verdicts", "new_author"), ("revisions", "notable")):
        op.add_column(table, sa.Column(flag, sa.Boolean, nullable=False, server_default=sa.false()))
    # Nothing was masked then.
    text = "(SELECT text FROM revisions WHERE revisions.id = verdicts.revision_id)"
    op.execute(f"UPDATE verdicts SET masked = {text} WHERE restored != {text}")
    op.create_index("ix_revisions_community", "revisions", ["community", "id"])
    op.create_index(
        "ix_revisions_notable",
        "revisions",
        ["author", "community", "id"],
        sqlite_where=_MAY_BE_NOTABLE,
        postgresql_where=_MAY_BE_NOTABLE,
    )
    for name in ("text", "source"):
        op.add_column("policies", sa.Column(name, sa.Text))
    op.add_column("policies", sa.Column("saved_at", sa.DateTime(timezone=True)))
    for name in ("saved_by", "file_values", "file_lists"):
        op.add_column("policies", sa.Column(name, sa.Text, nullable=False, server_default=""))
