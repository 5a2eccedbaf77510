"""Users, deadlines, complaints, strikes, tallies and the audit log, filled from what is stored."""

from datetime import timedelta
from typing import Any

import sqlalchemy as sa
from alembic import op
from moderation.migrations.versions.v0001_first_schema import SERIAL, TIME, create

revision = "0002"
down_revision = "0001"

CATEGORIES = ["abuse", "hate", "threat", "profanity", "sexual", "spam", "gambling"]
INDEXES = {
    "ix_revisions_channel": ("revisions", "community", "channel", "id"),
    "ix_revisions_author": ("revisions", "author", "community", "id"),
    "ix_cases_queue": ("cases", "status", "deadline"),
    "ix_cases_community": ("cases", "community", "status", "deadline"),
    "ix_cases_claimed_by": ("cases", "claimed_by"),
    "ix_decisions_key_id": ("decisions", "key_id", "decided_at"),
    "ix_decisions_decided_at": ("decisions", "decided_at"),
    "ix_audit_post_id": ("audit", "post_id"),
    "ix_strikes_author": ("strikes", "author", "community", "at"),
}


def upgrade() -> None:
    _add_columns()
    _add_tables()
    _copy_places()
    _set_deadlines()
    _fill_new_tables()
    guard_audit()
    op.drop_index("ix_cases_queue", "cases")
    for name, (table, *columns) in INDEXES.items():
        op.create_index(name, table, columns)


def _add_columns() -> None:
    added: dict[str, list[tuple[str, Any, Any]]] = {
        "keys": [("kind", sa.Text, "key"), ("communities", sa.JSON, None)],
        "revisions": [
            ("community", sa.Text, ""),
            ("channel", sa.Text, ""),
            ("author", sa.Text, None),
        ],
        "verdicts": [("denied_phrases", sa.JSON, "[]")],
        "cases": [
            ("kind", sa.Text, "review"),
            ("version", sa.Integer, "1"),
            ("community", sa.Text, ""),
            ("deadline", TIME, None),
            ("escalated", sa.Boolean, sa.false()),
            ("skipped_by", sa.Integer, None),
            ("decision_id", SERIAL, None),
        ],
        "decisions": [("category", sa.Text, None), ("replaces_id", SERIAL, None)],
    }
    for table, columns in added.items():
        for name, kind, default in columns:
            op.add_column(
                table, sa.Column(name, kind, nullable=default is None, server_default=default)
            )


def _add_tables() -> None:
    def texts(*names: str) -> dict[str, Any]:
        return dict.fromkeys(names, sa.Text)

    def refers(table: str, column: str, other: str) -> sa.ForeignKeyConstraint:
        return sa.ForeignKeyConstraint([column], [f"{other}.id"], f"fk_{table}_{column}")

    create(
        "sessions",
        {"token_hash": sa.Text, "key_id": sa.Integer, "expires_at": TIME},
        {},
        refers("sessions", "key_id", "keys"),
    )
    create(
        "invitations",
        {**texts("token_hash", "role"), "only_as_first_admin": sa.Boolean, "expires_at": TIME},
        {"communities": sa.JSON, "invited_by": sa.Integer},
        refers("invitations", "invited_by", "keys"),
    )
    create(
        "sign_in_attempts", {"name_hash": sa.Text, "attempts": sa.Integer, "latest_at": TIME}, {}
    )
    create(
        "complaints",
        {"revision_id": SERIAL, **texts("kind", "reporter", "reason"), "filed_at": TIME},
        {},
        refers("complaints", "revision_id", "revisions"),
        key_length=3,
    )
    create(
        "audit",
        {"id": SERIAL, "at": TIME, **texts("actor", "event", "detail")},
        {**texts("community", "post_id"), "revision_id": SERIAL},
    )
    create("policies", {"id": sa.Integer, **texts("version", "content")}, {})
    create(
        "strikes",
        {"revision_id": SERIAL, **texts("post_id", "community", "author"), "at": TIME},
        {},
        refers("strikes", "revision_id", "revisions"),
    )
    by = {"day": sa.Date, **texts("community", "action", "category"), "evasive": sa.Boolean}
    create("tallies", {**by, "posts": sa.BigInteger}, {}, key_length=len(by))


def _copy_places() -> None:
    op.execute(
        """UPDATE revisions SET (community, channel, author) =
        (SELECT community, channel, author FROM posts WHERE posts.id = revisions.post_id)"""
    )
    op.execute(
        """UPDATE cases SET
        community = (SELECT community FROM revisions WHERE revisions.id = cases.revision_id),
        decision_id = (SELECT max(id) FROM decisions WHERE decisions.case_id = cases.id)"""
    )


def _set_deadlines() -> None:
    times = [sa.column(name, TIME) for name in ("opened_at", "deadline")]
    cases = sa.table("cases", sa.column("id"), sa.column("priority"), *times)
    rows = [
        {"case": row.id, "deadline": row.opened_at + timedelta(days=1 - 0.95 * row.priority)}
        for row in op.get_bind().execute(cases.select())
    ]
    if rows:
        op.get_bind().execute(cases.update().where(cases.c.id == sa.bindparam("case")), rows)


def _fill_new_tables() -> None:
    """Earlier posts bring no strikes: nobody is muted by an upgrade."""
    op.execute(
        """INSERT INTO audit (at, actor, event, detail, community, post_id, revision_id)
        SELECT decided_at, keys.name, outcome, coalesce(note, ''), r.community, post_id, r.id
        FROM decisions JOIN keys ON keys.id = key_id JOIN cases ON cases.id = case_id
        JOIN revisions r ON r.id = cases.revision_id ORDER BY decisions.id"""
    )
    in_utc = "" if op.get_bind().dialect.name == "sqlite" else "AT TIME ZONE 'UTC'"
    top = " ".join(f"WHEN {name} = score THEN '{name}'" for name in CATEGORIES)
    op.execute(
        f"""INSERT INTO tallies (day, community, action, category, evasive, posts)
        SELECT date(judged_at {in_utc}), community, action,
            CASE WHEN action = 'allow' THEN '' {top} ELSE '' END,
            adversarial OR (action <> 'allow' AND CAST(spans AS TEXT) LIKE '%disguise%'), count(*)
        FROM verdicts JOIN revisions ON id = revision_id GROUP BY 1, 2, 3, 4, 5"""
    )


def guard_audit() -> None:
    refusal = "'the audit log is only appended to'"
    if op.get_bind().dialect.name == "sqlite":
        for change in ("update", "delete"):
            op.execute(
                f"CREATE TRIGGER audit_{change} BEFORE {change} ON audit "
                f"BEGIN SELECT RAISE(ABORT, {refusal}); END"
            )
    else:
        op.execute(
            "CREATE FUNCTION refuse_audit_change() RETURNS trigger LANGUAGE plpgsql "
            f"AS $$ BEGIN RAISE EXCEPTION {refusal}; END $$"
        )
        op.execute(
            "CREATE TRIGGER audit_change BEFORE UPDATE OR DELETE OR TRUNCATE ON audit "
            "EXECUTE FUNCTION refuse_audit_change()"
        )
