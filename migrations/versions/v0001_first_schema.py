"""Keys, posts and their revisions, verdicts, cases and decisions."""

from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    create(
        "keys",
        {
            "id": sa.Integer,
            "name": sa.Text,
            "role": sa.Text,
            "secret_hash": sa.Text,
            "created_at": TIME,
        },
        {"revoked_at": TIME},
        sa.UniqueConstraint("secret_hash", name="uq_keys_secret_hash"),
    )
    create(
        "posts",
        {"id": sa.Text, "community": sa.Text, "channel": sa.Text, "latest_revision": sa.Integer},
        {"external_id": sa.Text, "author": sa.Text},
    )
    create(
        "revisions",
        {
            "id": SERIAL,
            "post_id": sa.Text,
            "number": sa.Integer,
            "text": sa.Text,
            "received_at": TIME,
            "status": sa.Text,
            "attempts": sa.Integer,
        },
        {"leased_until": TIME},
        sa.ForeignKeyConstraint(["post_id"], ["posts.id"], "fk_revisions_post_id"),
        sa.UniqueConstraint("post_id", "number", name="uq_revisions_post_id_number"),
    )
    scores = ["score", "abuse", "hate", "threat", "profanity", "sexual", "spam", "gambling"]
    create(
        "verdicts",
        {
            "revision_id": SERIAL,
            "action": sa.Text,
            **dict.fromkeys(scores, sa.Double),
            **dict.fromkeys(["restored", "language", "model_version", "policy_version"], sa.Text),
            **dict.fromkeys(["votes", "reasons", "spans"], sa.JSON),
            "adversarial": sa.Boolean,
            "judged_at": TIME,
        },
        {"vote_ratio": sa.Double},
        sa.ForeignKeyConstraint(["revision_id"], ["revisions.id"], "fk_verdicts_revision_id"),
    )
    create(
        "cases",
        {
            "id": sa.Text,
            "revision_id": SERIAL,
            "status": sa.Text,
            "priority": sa.Double,
            "opened_at": TIME,
        },
        {"claimed_by": sa.Integer, "claimed_until": TIME},
        sa.ForeignKeyConstraint(["revision_id"], ["revisions.id"], "fk_cases_revision_id"),
        sa.ForeignKeyConstraint(["claimed_by"], ["keys.id"], "fk_cases_claimed_by"),
        sa.UniqueConstraint("revision_id", name="uq_cases_revision_id"),
    )
    create(
        "decisions",
        {
            "id": SERIAL,
            "case_id": sa.Text,
            "outcome": sa.Text,
            "key_id": sa.Integer,
            "decided_at": TIME,
        },
        {"note": sa.Text},
        sa.ForeignKeyConstraint(["case_id"], ["cases.id"], "fk_decisions_case_id"),
        sa.ForeignKeyConstraint(["key_id"], ["keys.id"], "fk_decisions_key_id"),
    )
    pending = sa.text("status = 'pending'")
    op.create_index(
        "ix_revisions_pending", "revisions", ["id"], sqlite_where=pending, postgresql_where=pending
    )
    op.create_index("ix_cases_queue", "cases", ["status", "priority"])
    op.create_index("ix_decisions_case_id", "decisions", ["case_id"])


def create(
    table: str,
    required: Mapping[str, Any],
    optional: Mapping[str, Any],
    *constraints: sa.Constraint,
    key_length: int = 1,
) -> None:
    """The first required columns are the primary key."""
    op.create_table(
        table,
        *(sa.Column(name, kind, nullable=False) for name, kind in required.items()),
        *(sa.Column(name, kind) for name, kind in optional.items()),
        sa.PrimaryKeyConstraint(*list(required)[:key_length], name=f"pk_{table}"),
        *constraints,
    )
