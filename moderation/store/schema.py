"""The tables. A change here needs a migration; a test compares the two."""

from datetime import UTC, datetime

import sqlalchemy as sa

from moderation.domain.verdicts import Category


class UtcDateTime(sa.TypeDecorator[datetime]):
    """Aware UTC times on both databases: SQLite keeps no zone, PostgreSQL answers in its own."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        if value is None:
            return None
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)


# SQLite numbers rows by itself only in a column declared INTEGER, which there has 64 bits.
_Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")

metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
    }
)

keys = sa.Table(
    "keys",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("secret_hash", sa.Text, nullable=False, unique=True),
    sa.Column("created_at", UtcDateTime, nullable=False),
    sa.Column("revoked_at", UtcDateTime),
)

posts = sa.Table(
    "posts",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("external_id", sa.Text),
    sa.Column("community", sa.Text, nullable=False),
    sa.Column("channel", sa.Text, nullable=False),
    sa.Column("author", sa.Text),
    sa.Column("latest_revision", sa.Integer, nullable=False),
)

# Each text that a post has had. The pending ones are the queue of work.
revisions = sa.Table(
    "revisions",
    metadata,
    sa.Column("id", _Serial, primary_key=True),
    sa.Column("post_id", sa.ForeignKey("posts.id"), nullable=False),
    sa.Column("number", sa.Integer, nullable=False),
    sa.Column("text", sa.Text, nullable=False),
    sa.Column("received_at", UtcDateTime, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("leased_until", UtcDateTime),
    sa.UniqueConstraint("post_id", "number"),
)
# Written out, because neither database uses a partial index for a bound parameter.
IS_PENDING = sa.text("status = 'pending'")
sa.Index(
    "ix_revisions_pending", revisions.c.id, sqlite_where=IS_PENDING, postgresql_where=IS_PENDING
)

verdicts = sa.Table(
    "verdicts",
    metadata,
    sa.Column("revision_id", _Serial, sa.ForeignKey("revisions.id"), primary_key=True),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("score", sa.Double, nullable=False),
    *(sa.Column(category.value, sa.Double, nullable=False) for category in Category),
    sa.Column("restored", sa.Text, nullable=False),
    sa.Column("language", sa.Text, nullable=False),
    sa.Column("vote_ratio", sa.Double),
    sa.Column("adversarial", sa.Boolean, nullable=False),
    # These three explain a verdict to a reader; nothing is looked up by them.
    sa.Column("votes", sa.JSON, nullable=False),
    sa.Column("reasons", sa.JSON, nullable=False),
    sa.Column("spans", sa.JSON, nullable=False),
    sa.Column("model_version", sa.Text, nullable=False),
    sa.Column("policy_version", sa.Text, nullable=False),
    sa.Column("judged_at", UtcDateTime, nullable=False),
)

cases = sa.Table(
    "cases",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("revision_id", _Serial, sa.ForeignKey("revisions.id"), nullable=False, unique=True),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("priority", sa.Double, nullable=False),
    sa.Column("opened_at", UtcDateTime, nullable=False),
    sa.Column("claimed_by", sa.ForeignKey("keys.id")),
    sa.Column("claimed_until", UtcDateTime),
)
sa.Index("ix_cases_queue", cases.c.status, cases.c.priority)

# Only ever appended to.
decisions = sa.Table(
    "decisions",
    metadata,
    sa.Column("id", _Serial, primary_key=True),
    sa.Column("case_id", sa.ForeignKey("cases.id"), nullable=False),
    sa.Column("outcome", sa.Text, nullable=False),
    sa.Column("note", sa.Text),
    sa.Column("key_id", sa.ForeignKey("keys.id"), nullable=False),
    sa.Column("decided_at", UtcDateTime, nullable=False),
)
sa.Index("ix_decisions_case_id", decisions.c.case_id)
