"""The tables. A change here needs a migration; a test compares the two."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa


class UtcDateTime(sa.TypeDecorator[datetime]):
    """Aware UTC times on both databases: SQLite keeps no zone, and PostgreSQL answers with one."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        if value is None:
            return None
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)


def _only(rows: sa.TextClause) -> dict[str, Any]:
    return {"sqlite_where": rows, "postgresql_where": rows}


# SQLite numbers rows by itself only in a column declared INTEGER, which there has 64 bits.
_Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")

metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
    }
)

# Users too: for them `secret_hash` is their password's.
keys = sa.Table(
    "keys",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("secret_hash", sa.Text, nullable=False, unique=True),
    sa.Column("created_at", UtcDateTime, nullable=False),
    sa.Column("revoked_at", UtcDateTime),
    sa.Column("kind", sa.Text, nullable=False, server_default="key"),
    sa.Column("communities", sa.JSON(none_as_null=True)),
)

sessions = sa.Table(
    "sessions",
    metadata,
    sa.Column("token_hash", sa.Text, primary_key=True),
    sa.Column("key_id", sa.ForeignKey("keys.id"), nullable=False),
    sa.Column("expires_at", UtcDateTime, nullable=False),
)

invitations = sa.Table(
    "invitations",
    metadata,
    sa.Column("token_hash", sa.Text, primary_key=True),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("communities", sa.JSON(none_as_null=True)),
    sa.Column("invited_by", sa.ForeignKey("keys.id")),
    sa.Column("only_as_first_admin", sa.Boolean, nullable=False),
    sa.Column("expires_at", UtcDateTime, nullable=False),
    sa.Column("user_id", sa.Integer),  # whose password it resets, if it makes no new user
)

sign_in_attempts = sa.Table(
    "sign_in_attempts",
    metadata,
    sa.Column("name_hash", sa.Text, primary_key=True),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("latest_at", UtcDateTime, nullable=False),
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
    sa.Column("resent_at", UtcDateTime),  # the last `sent_at` that came with an unchanged text
)
sa.Index("ix_posts_external_id", posts.c.external_id, **_only(sa.text("external_id IS NOT NULL")))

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
    # Copied from the post, so that an index can give a channel's or an author's posts in order.
    sa.Column("community", sa.Text, nullable=False, server_default=""),
    sa.Column("channel", sa.Text, nullable=False, server_default=""),
    sa.Column("author", sa.Text),
    sa.Column("sent_at", UtcDateTime),
    sa.Column("author_name", sa.Text),
    sa.Column("metadata", sa.JSON(none_as_null=True)),
    sa.Column("mentions", sa.Integer, nullable=False, server_default="0"),
    sa.Column("has_attachment", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("exempt", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("is_name", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("search_key", sa.Text, nullable=False, server_default=""),  # see text/search.py
    sa.Column("sender", sa.Text, nullable=False, server_default=""),  # a key, connection or inlet
    sa.Column("erased_mark", sa.Text),  # see submit/marks.py
    sa.Column("notable", sa.Boolean, nullable=False, server_default=sa.false()),  # see Findings
    sa.Column("picture_keys", sa.Text, nullable=False, server_default=""),  # see StoredRevision
    sa.UniqueConstraint("post_id", "number"),
)
sa.Index("ix_revisions_channel", *revisions.c["community", "channel", "id"])
sa.Index("ix_revisions_community", *revisions.c["community", "id"])
sa.Index("ix_revisions_author", *revisions.c["author", "community", "id"])
# A status that takes a pending text out of the queue of work. Users see it as pending.
AWAITS_PICTURES = "awaits pictures"
# Written out, because neither database uses a partial index for a bound parameter.
IS_PENDING = sa.text("status = 'pending'")
HAS_TEXT = sa.text("status IN ('judged', 'failed')")
MAY_BE_NOTABLE = sa.text("(status = 'pending' OR notable)")
sa.Index("ix_revisions_notable", *revisions.c["author", "community", "id"], **_only(MAY_BE_NOTABLE))
sa.Index("ix_revisions_waiting", *revisions.c["sender", "community", "id"], **_only(IS_PENDING))
sa.Index("ix_revisions_kept", revisions.c.received_at, **_only(HAS_TEXT))

verdicts = sa.Table(
    "verdicts",
    metadata,
    sa.Column("revision_id", _Serial, sa.ForeignKey("revisions.id"), primary_key=True),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("score", sa.Double, nullable=False),
    sa.Column("scores", sa.JSON, nullable=False),  # by the categories of the model that judged it
    sa.Column("category", sa.Text),
    sa.Column("severity", sa.Double, nullable=False),
    sa.Column("needs_help", sa.Boolean, nullable=False),
    sa.Column("restored", sa.Text, nullable=False),
    sa.Column("masked", sa.Text),  # NULL where it is the same as `restored`
    sa.Column("rules", sa.JSON, nullable=False, server_default="[]"),
    sa.Column("language", sa.Text, nullable=False),
    sa.Column("vote_ratio", sa.Double),
    sa.Column("adversarial", sa.Boolean, nullable=False),
    # These four explain a verdict to a reader; nothing is looked up by them.
    sa.Column("votes", sa.JSON, nullable=False),
    sa.Column("reason_codes", sa.JSON, nullable=False),
    sa.Column("spans", sa.JSON, nullable=False),
    sa.Column("denied_phrases", sa.JSON, nullable=False, server_default="[]"),
    sa.Column("model_version", sa.Text, nullable=False),
    sa.Column("policy_version", sa.Text, nullable=False),
    sa.Column("judged_at", UtcDateTime, nullable=False),
    sa.Column("precedent", sa.Text),
    sa.Column("opened_case", sa.Boolean, nullable=False),
    # The rest of what was measured and recalled, from which a backtest decides again.
    sa.Column("basis", sa.Text, nullable=False),
    sa.Column("oddness", sa.Double, nullable=False),
    sa.Column("poll", sa.JSON(none_as_null=True)),
    sa.Column("earlier", sa.Text),
    sa.Column("signs", sa.JSON(none_as_null=True)),
    sa.Column("conduct", sa.JSON(none_as_null=True)),
    sa.Column("new_author", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("pictures", sa.JSON, nullable=False, server_default="[]"),
)

pictures = sa.Table(
    "pictures",
    metadata,
    sa.Column("post_id", sa.Text, primary_key=True),
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("flagged", sa.Boolean, nullable=False),  # a text with it was, so its copy is kept
    sa.Column("hash", sa.LargeBinary),
    sa.Column("reading", sa.JSON(none_as_null=True)),  # NULL while it waits
    sa.Column("content", sa.LargeBinary),  # its file until it is read, and then its smaller copy
)

# Apart from the files, since SQLite rewrites a whole row to change its lease.
waiting_pictures = sa.Table(
    "waiting_pictures",
    metadata,
    sa.Column("id", _Serial, primary_key=True),
    sa.Column("post_id", sa.Text, nullable=False),
    sa.Column("key", sa.Text, nullable=False),
    sa.Column("sender", sa.Text, nullable=False),
    sa.Column("community", sa.Text, nullable=False),
    sa.Column("location", sa.JSON(none_as_null=True)),  # NULL once its file is here
    sa.Column("size", sa.Integer, nullable=False),
    sa.Column("received_at", UtcDateTime, nullable=False),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("leased_until", UtcDateTime),
    sa.UniqueConstraint("post_id", "key"),
)
sa.Index("ix_waiting_pictures_turns", *waiting_pictures.c["sender", "community", "id"])

# At most one for a post, through all its edits.
cases = sa.Table(
    "cases",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("post_id", sa.ForeignKey("posts.id"), nullable=False, unique=True),
    # The post's latest text.
    sa.Column("revision_id", _Serial, sa.ForeignKey("revisions.id"), nullable=False, unique=True),
    sa.Column("community", sa.Text, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("priority", sa.Double, nullable=False),
    sa.Column("opened_at", UtcDateTime, nullable=False),
    sa.Column("deadline", UtcDateTime, nullable=False),
    sa.Column("escalated", sa.Boolean, nullable=False, default=False),
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("required_version", sa.Integer, nullable=False),
    sa.Column("category", sa.Text),
    sa.Column("wave", sa.Text),
    sa.Column("decision_id", _Serial),  # the latest that has not been undone
    sa.Column("claimed_by", sa.ForeignKey("keys.id")),
    sa.Column("claimed_until", UtcDateTime),
    sa.Column("claimed_version", sa.Integer),
    # Its text's, so that a search of the queue reads no other table.
    sa.Column("search_key", sa.Text, nullable=False, server_default=""),
)
# For a change that a moderator must see before deciding.
NOTABLE = {"version": cases.c.version + 1, "required_version": cases.c.version + 1}
IS_OPEN = sa.text("cases.status = 'open'")
IS_URGENT = sa.text("priority >= 1")
sa.Index("ix_cases_queue", *cases.c["deadline", "opened_at"], **_only(IS_OPEN))
sa.Index("ix_cases_community", *cases.c["community", "deadline"], **_only(IS_OPEN))
sa.Index("ix_cases_urgent", cases.c.deadline, **_only(sa.text(f"{IS_OPEN} AND {IS_URGENT}")))
sa.Index("ix_cases_claimed_by", cases.c.claimed_by)
sa.Index("ix_cases_wave", cases.c.wave, **_only(sa.text("wave IS NOT NULL")))

# Why a case was opened: each report, appeal, mute, sample, and verdict that asked for a review.
grounds = sa.Table(
    "grounds",
    metadata,
    sa.Column("id", _Serial, primary_key=True),
    sa.Column("case_id", sa.ForeignKey("cases.id"), nullable=False),
    sa.Column("revision_id", _Serial, sa.ForeignKey("revisions.id"), nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("reporter", sa.Text, nullable=False),
    sa.Column("reason", sa.Text, nullable=False),
    sa.Column("filed_at", UtcDateTime, nullable=False),
    sa.Column("version", sa.Integer, nullable=False),  # the case's first that showed it
    sa.Column("waiting", sa.Boolean, nullable=False, default=True),
    sa.Column("decision_id", _Serial),  # the one that answered it
)
IS_WAITING = sa.text("waiting")
sa.Index("ix_grounds_case_id", grounds.c.case_id)
sa.Index("ix_grounds_revision_id", *grounds.c["revision_id", "reporter"])
sa.Index("ix_grounds_waiting", *grounds.c["kind", "case_id"], **_only(IS_WAITING))

skips = sa.Table(
    "skips",
    metadata,
    sa.Column("case_id", sa.ForeignKey("cases.id"), primary_key=True),
    sa.Column("key_id", sa.ForeignKey("keys.id"), primary_key=True),
)
sa.Index("ix_skips_key_id", skips.c.key_id)

# None is ever deleted.
decisions = sa.Table(
    "decisions",
    metadata,
    sa.Column("id", _Serial, primary_key=True),
    sa.Column("case_id", sa.ForeignKey("cases.id"), nullable=False),
    sa.Column("revision_id", _Serial, sa.ForeignKey("revisions.id"), nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("outcome", sa.Text, nullable=False),
    sa.Column("strikes", sa.Boolean, nullable=False),  # as far as the moderator's choice goes
    sa.Column("key_id", sa.ForeignKey("keys.id"), nullable=False),
    sa.Column("decided_at", UtcDateTime, nullable=False),
    # Copies, so that the dashboard reads one index and no other table.
    sa.Column("community", sa.Text, nullable=False),
    sa.Column("sampled", sa.Boolean, nullable=False),
    sa.Column("action", sa.Text),  # the verdict's
    sa.Column("category", sa.Text),
    sa.Column("note", sa.Text),
)
sa.Index("ix_decisions_case_id", decisions.c.case_id)
sa.Index("ix_decisions_revision_id", decisions.c.revision_id)
sa.Index("ix_decisions_key_id", *decisions.c["key_id", "decided_at"])
sa.Index(
    "ix_decisions_outcomes",
    *decisions.c["decided_at", "status", "community", "action", "sampled", "outcome"],
)

# Triggers refuse every update and deletion.
audit = sa.Table(
    "audit",
    metadata,
    sa.Column("id", _Serial, primary_key=True),
    sa.Column("at", UtcDateTime, nullable=False),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("event", sa.Text, nullable=False),
    sa.Column("detail", sa.Text, nullable=False),
    sa.Column("community", sa.Text),
    sa.Column("post_id", sa.Text),
    sa.Column("revision_id", _Serial),
    sa.Column("facts", sa.JSON, nullable=False, server_default="{}"),
)
sa.Index("ix_audit_post_id", audit.c.post_id)
sa.Index("ix_audit_actor", *audit.c["actor", "id"])
sa.Index("ix_audit_event", *audit.c["event", "id"])
sa.Index("ix_audit_community", *audit.c["community", "id"])

# What a moderator wrote with an entry of the audit log. It goes when its text is erased.
notes = sa.Table(
    "notes",
    metadata,
    sa.Column("entry_id", _Serial, primary_key=True),
    sa.Column("revision_id", _Serial, nullable=False),
    sa.Column("text", sa.Text, nullable=False),
)
sa.Index("ix_notes_revision_id", notes.c.revision_id)

# Each policy that has been in force, the latest last.
policies = sa.Table(
    "policies",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("version", sa.Text, nullable=False),
    sa.Column("content", sa.Text, nullable=False),
    sa.Column("text", sa.Text),  # as it was typed in the console
    sa.Column("source", sa.Text),
    sa.Column("saved_by", sa.Text, nullable=False, server_default=""),
    sa.Column("saved_at", UtcDateTime),
    sa.Column("file_values", sa.Text, nullable=False, server_default=""),  # see policies.Mark
    sa.Column("file_lists", sa.Text, nullable=False, server_default=""),
)

# A row for each post that counts against its author.
strikes = sa.Table(
    "strikes",
    metadata,
    sa.Column("post_id", sa.Text, primary_key=True),
    sa.Column("community", sa.Text, nullable=False),
    sa.Column("author", sa.Text, nullable=False),
    sa.Column("at", UtcDateTime, nullable=False),
)
sa.Index("ix_strikes_author", *strikes.c["author", "community", "at"])

# Counts of verdicts, kept as they are stored, so that the dashboard reads none of them.
tallies = sa.Table(
    "tallies",
    metadata,
    sa.Column("day", sa.Date, primary_key=True),
    sa.Column("community", sa.Text, primary_key=True),
    sa.Column("action", sa.Text, primary_key=True),
    sa.Column("category", sa.Text, primary_key=True),  # empty for an allowed post
    sa.Column("evasive", sa.Boolean, primary_key=True),
    sa.Column("posts", sa.BigInteger, nullable=False),  # each once, by its latest verdict
    sa.Column("verdicts", sa.BigInteger, nullable=False, server_default="0"),  # edits' too
)

# Each event by which a post came from a platform.
origins = sa.Table(
    "origins",
    metadata,
    sa.Column("post_id", sa.Text, primary_key=True),
    sa.Column("reference", sa.Text, primary_key=True),  # the adapter's own JSON
    sa.Column("connection", sa.Text, nullable=False),
    sa.Column("stamp", sa.Double, nullable=False),
)

# For a connection that catches up from its platform's history: all before this time is stored.
bookmarks = sa.Table(
    "bookmarks",
    metadata,
    sa.Column("connection", sa.Text, primary_key=True),
    sa.Column("at", UtcDateTime, nullable=False),
)

# The outbox.
deliveries = sa.Table(
    "deliveries",
    metadata,
    sa.Column("id", _Serial, primary_key=True),
    sa.Column("revision_id", _Serial, sa.ForeignKey("revisions.id"), nullable=False),
    sa.Column("connection", sa.Text, nullable=False),
    sa.Column("task", sa.Text, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("round", sa.Integer, nullable=False),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("due_at", UtcDateTime, nullable=False),
    sa.Column("leased_until", UtcDateTime),
    sa.Column("muted_until", UtcDateTime),
    sa.Column("error", sa.Text),
    sa.Column("ordered_at", UtcDateTime),
    sa.Column("perhaps_muted_until", UtcDateTime),
    sa.UniqueConstraint("revision_id", "connection", "task"),
)
sa.Index("ix_deliveries_due", *deliveries.c["status", "connection", "due_at"])
sa.Index("ix_deliveries_muted_until", deliveries.c.muted_until)
sa.Index("ix_deliveries_perhaps_muted_until", deliveries.c.perhaps_muted_until)

# The feed. It holds no text. An event gets its position once it is committed.
events = sa.Table(
    "events",
    metadata,
    sa.Column("id", _Serial, primary_key=True),
    sa.Column("position", sa.BigInteger),
    sa.Column("type", sa.Text, nullable=False),
    sa.Column("at", UtcDateTime, nullable=False),
    sa.Column("revision_id", _Serial, sa.ForeignKey("revisions.id"), nullable=False),
    sa.Column("decision_id", _Serial),
    sa.Column("muted_until", UtcDateTime),
)
sa.Index("ix_events_position", *events.c["position", "id"])

# The fingerprints of each revision that stands approved or removed.
precedents = sa.Table(
    "precedents",
    metadata,
    sa.Column("id", _Serial, primary_key=True),
    sa.Column("fingerprint", sa.BigInteger, nullable=False),
    sa.Column("revision_id", _Serial, sa.ForeignKey("revisions.id"), nullable=False),
    sa.Column("outcome", sa.Text, nullable=False),
)
sa.Index("ix_precedents_fingerprint", *precedents.c["fingerprint", "id"])
sa.Index("ix_precedents_revision_id", precedents.c.revision_id)

# The promoted bundles, the one in force last, and at most one in the shadow.
models = sa.Table(
    "models",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("version", sa.Text, nullable=False),
    sa.Column("shadow", sa.Boolean, nullable=False),
    sa.Column("manifest", sa.Text, nullable=False),
    sa.Column("since", UtcDateTime, nullable=False),
)

# Their files, by SHA-256, so that workers need no shared folder.
model_files = sa.Table(
    "model_files",
    metadata,
    sa.Column("hash", sa.Text, primary_key=True),
    sa.Column("content", sa.LargeBinary, nullable=False),
)

# What the model in force did, against what the candidate in its shadow would have done.
shadow_tallies = sa.Table(
    "shadow_tallies",
    metadata,
    sa.Column("candidate", sa.Text, primary_key=True),
    sa.Column("community", sa.Text, primary_key=True),
    sa.Column("did", sa.Text, primary_key=True),
    sa.Column("would", sa.Text, primary_key=True),
    sa.Column("posts", sa.BigInteger, nullable=False),
)

disagreements = sa.Table(
    "disagreements",
    metadata,
    sa.Column("candidate", sa.Text, primary_key=True),
    sa.Column("revision_id", _Serial, sa.ForeignKey("revisions.id"), primary_key=True),
    sa.Column("did", sa.Text, nullable=False),
    sa.Column("would", sa.Text, nullable=False),
    sa.Column("score", sa.Double, nullable=False),  # the candidate's
)
