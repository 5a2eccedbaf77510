"""Keep a mute that was sent without an answer apart from one that the platform has confirmed."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.add_column("deliveries", sa.Column("perhaps_muted_until", sa.DateTime(timezone=True)))
    op.create_index("ix_deliveries_perhaps_muted_until", "deliveries", ["perhaps_muted_until"])
    op.execute(
        "UPDATE deliveries SET perhaps_muted_until = muted_until, muted_until = NULL "
        "WHERE muted_until IS NOT NULL AND (error IS NOT NULL OR leased_until IS NOT NULL)"
    )
