"""The memory of decisions, promoted models, and a candidate's results in the shadow."""

import sqlalchemy as sa
from alembic import op
from moderation.migrations.versions.v0001_first_schema import SERIAL, TIME, create

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("verdicts", sa.Column("precedent", sa.Text))
    create(
        "precedents",
        {"id": SERIAL, "fingerprint": sa.BigInteger, "revision_id": SERIAL, "outcome": sa.Text},
        {},
        sa.ForeignKeyConstraint(["revision_id"], ["revisions.id"], "fk_precedents_revision_id"),
    )
    op.create_index("ix_precedents_fingerprint", "precedents", ["fingerprint", "id"])
    op.create_index("ix_precedents_revision_id", "precedents", ["revision_id"])
    model = {"version": sa.Text, "shadow": sa.Boolean, "manifest": sa.Text, "since": TIME}
    create("models", {"id": sa.Integer, **model}, {})
    create("model_files", {"hash": sa.Text, "content": sa.LargeBinary}, {})
    actions = dict.fromkeys(("did", "would"), sa.Text)
    create(
        "shadow_tallies",
        {"candidate": sa.Text, "community": sa.Text, **actions, "posts": sa.BigInteger},
        {},
        key_length=4,
    )
    create(
        "disagreements",
        {"candidate": sa.Text, "revision_id": SERIAL, **actions, "score": sa.Double},
        {},
        sa.ForeignKeyConstraint(["revision_id"], ["revisions.id"], "fk_disagreements_revision_id"),
        key_length=2,
    )
