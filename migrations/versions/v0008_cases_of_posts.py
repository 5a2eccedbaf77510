"""One case and one strike for each post; notes that can be erased; search keys; password resets."""

import re
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import op
from moderation.migrations.versions.v0001_first_schema import SERIAL, TIME, create
from moderation.migrations.versions.v0002_console import guard_audit

from moderation.text.search import search_key

revision = "0008"
down_revision = "0007"

_REBUILT = ("decisions", "complaints", "strikes", "cases")
_OPEN = "status = 'open'"
_WAITING = sa.text("waiting")
_INDEXES: dict[str, tuple[str, list[str], Any]] = {
    "ix_cases_queue": ("cases", ["deadline", "opened_at"], sa.text(_OPEN)),
    "ix_cases_community": ("cases", ["community", "deadline"], sa.text(_OPEN)),
    "ix_cases_urgent": ("cases", ["deadline"], sa.text(f"{_OPEN} AND priority >= 1")),
    "ix_cases_claimed_by": ("cases", ["claimed_by"], None),
    "ix_cases_wave": ("cases", ["wave"], sa.text("wave IS NOT NULL")),
    "ix_grounds_case_id": ("grounds", ["case_id"], None),
    "ix_grounds_revision_id": ("grounds", ["revision_id", "reporter"], None),
    "ix_grounds_waiting": ("grounds", ["kind", "case_id"], _WAITING),
    "ix_skips_key_id": ("skips", ["key_id"], None),
    "ix_decisions_case_id": ("decisions", ["case_id"], None),
    "ix_decisions_revision_id": ("decisions", ["revision_id"], None),
    "ix_decisions_key_id": ("decisions", ["key_id", "decided_at"], None),
    "ix_decisions_outcomes": (
        "decisions",
        ["decided_at", "status", "community", "action", "sampled", "outcome"],
        None,
    ),
    "ix_strikes_author": ("strikes", ["author", "community", "at"], None),
    "ix_notes_revision_id": ("notes", ["revision_id"], None),
    "ix_audit_actor": ("audit", ["actor", "id"], None),
    "ix_audit_event": ("audit", ["event", "id"], None),
    "ix_audit_community": ("audit", ["community", "id"], None),
    "ix_posts_external_id": ("posts", ["external_id"], sa.text("external_id IS NOT NULL")),
}
_ACCESS = re.compile(
    r"(?:(?P<kind>key|user) (?P<name>.*): )?"
    r"(?P<role>platform|moderator|admin)(?: in (?P<communities>.*))?",
    re.DOTALL,
)
_ROWS_AT_ONCE = 10_000


def upgrade() -> None:
    # SQLite can change neither a table's keys nor one that others refer to, so they are made anew.
    for table in _REBUILT:
        op.execute(f"CREATE TABLE old_{table} AS SELECT * FROM {table}")
        op.drop_table(table)
    op.create_index("ix_old_cases", "old_cases", ["id"])
    op.create_index("ix_old_decisions", "old_decisions", ["id"])
    _add_tables()
    for name, (table, columns, rows) in _INDEXES.items():
        op.create_index(name, table, columns, sqlite_where=rows, postgresql_where=rows)
    for fill in (_cases, _decisions, _grounds, _strikes, _audit, _search_keys):
        fill()
    for table in _REBUILT:
        op.drop_table(f"old_{table}")
    op.add_column("invitations", sa.Column("user_id", sa.Integer))


def _add_tables() -> None:
    def texts(*names: str) -> dict[str, Any]:
        return dict.fromkeys(names, sa.Text)

    def refers(table: str, **others: str) -> Iterator[sa.Constraint]:
        for column, other in others.items():
            yield sa.ForeignKeyConstraint([column], [f"{other}.id"], f"fk_{table}_{column}")

    create(
        "cases",
        {**texts("id", "post_id"), "revision_id": SERIAL, **texts("community", "status")}
        | {"priority": sa.Double, "opened_at": TIME, "deadline": TIME, "escalated": sa.Boolean}
        | {"version": sa.Integer, "required_version": sa.Integer},
        {**texts("category", "wave"), "decision_id": SERIAL}
        | {"claimed_by": sa.Integer, "claimed_until": TIME, "claimed_version": sa.Integer},
        *refers("cases", post_id="posts", revision_id="revisions", claimed_by="keys"),
        sa.UniqueConstraint("post_id", name="uq_cases_post_id"),
        sa.UniqueConstraint("revision_id", name="uq_cases_revision_id"),
    )
    create(
        "grounds",
        {"id": SERIAL, "case_id": sa.Text, "revision_id": SERIAL}
        | {**texts("kind", "reporter", "reason"), "filed_at": TIME}
        | {"version": sa.Integer, "waiting": sa.Boolean},
        {"decision_id": SERIAL},
        *refers("grounds", case_id="cases", revision_id="revisions"),
    )
    create(
        "skips",
        {"case_id": sa.Text, "key_id": sa.Integer},
        {},
        *refers("skips", case_id="cases", key_id="keys"),
        key_length=2,
    )
    create(
        "decisions",
        {"id": SERIAL, "case_id": sa.Text, "revision_id": SERIAL, **texts("status", "outcome")}
        | {"strikes": sa.Boolean, "key_id": sa.Integer, "decided_at": TIME}
        | {"community": sa.Text, "sampled": sa.Boolean},
        texts("action", "category", "note"),
        *refers("decisions", case_id="cases", revision_id="revisions", key_id="keys"),
    )
    create("strikes", {**texts("post_id", "community", "author"), "at": TIME}, {})
    create("notes", {"entry_id": SERIAL, "revision_id": SERIAL, "text": sa.Text}, {})


def _cases() -> None:
    """A post keeps the case of its newest text that had one."""
    op.execute(
        """INSERT INTO cases (id, post_id, revision_id, community, status, priority, opened_at,
            deadline, escalated, version, required_version, claimed_by, claimed_until,
            claimed_version)
        SELECT c.id, posts.id, latest.id, c.community, c.status, priority, opened_at,
            deadline, escalated, version, version, claimed_by, claimed_until, version
        FROM old_cases c JOIN revisions r ON r.id = c.revision_id
        JOIN posts ON posts.id = r.post_id
        JOIN revisions latest ON latest.post_id = posts.id AND latest.number = latest_revision
        WHERE c.revision_id IN (
            SELECT max(revision_id) FROM old_cases JOIN revisions ON revisions.id = revision_id
            GROUP BY post_id
        )"""
    )
    op.execute(
        """UPDATE cases SET claimed_by = NULL, claimed_until = NULL
        WHERE status <> 'open'
            OR claimed_by IN (SELECT id FROM keys WHERE revoked_at IS NOT NULL)"""
    )
    op.execute(
        """INSERT INTO skips SELECT id, skipped_by FROM old_cases
        WHERE status = 'open' AND skipped_by IS NOT NULL AND id IN (SELECT id FROM cases)"""
    )


def _decisions() -> None:
    """Those that no chain of replacements leads back to were undone."""
    op.execute(
        """WITH RECURSIVE standing(id) AS (
            SELECT decision_id FROM old_cases WHERE decision_id IS NOT NULL
            UNION SELECT replaces_id FROM old_decisions JOIN standing USING (id)
            WHERE replaces_id IS NOT NULL
        )
        INSERT INTO decisions (id, case_id, revision_id, status, outcome, strikes, key_id,
            decided_at, community, sampled, action, category, note)
        SELECT d.id, cases.id, r.id,
            CASE WHEN d.id = old.decision_id THEN 'in force'
                WHEN standing.id IS NOT NULL THEN 'replaced' ELSE 'undone' END,
            outcome, outcome = 'remove', key_id, decided_at, r.community, old.kind = 'sample',
            verdicts.action, d.category, CASE WHEN r.status <> 'erased' THEN note END
        FROM old_decisions d JOIN old_cases old ON old.id = d.case_id
        JOIN revisions r ON r.id = old.revision_id JOIN cases ON cases.post_id = r.post_id
        LEFT JOIN verdicts ON verdicts.revision_id = r.id
        LEFT JOIN standing ON standing.id = d.id"""
    )
    op.execute(
        """UPDATE cases SET (decision_id, category) = (
            SELECT id, category FROM decisions WHERE case_id = cases.id AND status = 'in force'
            ORDER BY id DESC LIMIT 1
        )"""
    )
    if op.get_bind().dialect.name == "postgresql":
        op.execute(
            "SELECT setval(pg_get_serial_sequence('decisions', 'id'), max(id)) FROM decisions"
        )


def _grounds() -> None:
    """A report, an appeal or an escalation that an edit had closed unseen returns to the queue."""
    add = """INSERT INTO grounds
        (case_id, revision_id, kind, reporter, reason, filed_at, version, waiting, decision_id)"""
    op.execute(
        f"""{add} SELECT cases.id, r.id, kind, '', '', old.opened_at, 0, old.status = 'open',
            CASE WHEN old.status = 'decided' THEN old.decision_id END
        FROM old_cases old JOIN revisions r ON r.id = old.revision_id
        JOIN cases ON cases.post_id = r.post_id WHERE kind NOT IN ('report', 'appeal')"""
    )
    answer = """(SELECT min(id) FROM decisions
        WHERE case_id = cases.id AND status <> 'undone' AND decided_at >= filed_at)"""
    op.execute(
        f"""{add} SELECT cases.id, r.id, kind, reporter,
            CASE WHEN r.status = 'erased' THEN '' ELSE reason END, filed_at, 0,
            {answer} IS NULL AND (r.status <> 'erased' OR cases.status = 'open'), {answer}
        FROM old_complaints JOIN revisions r ON r.id = old_complaints.revision_id
        JOIN cases ON cases.post_id = r.post_id ORDER BY filed_at"""
    )
    op.execute(
        """UPDATE cases SET escalated = true, status = 'open' WHERE post_id IN (
            SELECT post_id FROM old_cases old JOIN revisions r ON r.id = old.revision_id
            WHERE old.escalated AND old.status = 'superseded' AND r.status <> 'erased'
        ) AND status <> 'decided'"""
    )
    op.execute(
        "UPDATE cases SET status = 'open' WHERE id IN (SELECT case_id FROM grounds WHERE waiting)"
    )


def _strikes() -> None:
    """The newest of a post's strikes set its mute. One that an approval could not reach goes."""
    op.execute(
        """INSERT INTO strikes (post_id, community, author, at)
        SELECT s.post_id, min(s.community), min(s.author), max(at) FROM old_strikes s
        WHERE NOT EXISTS (
            SELECT 1 FROM cases JOIN decisions d ON d.case_id = cases.id
            WHERE cases.post_id = s.post_id AND d.status = 'in force' AND d.outcome = 'approve'
                AND d.revision_id >= s.revision_id
        )
        GROUP BY s.post_id"""
    )


def _audit() -> None:
    """Notes move out, and English words become codes. Who did what, and when, stays as it is."""
    db = op.get_bind()
    on_sqlite = db.dialect.name == "sqlite"
    for change in ("update", "delete") if on_sqlite else ():
        op.execute(f"DROP TRIGGER audit_{change}")
    if not on_sqlite:
        op.execute("DROP FUNCTION refuse_audit_change CASCADE")
    op.add_column("audit", sa.Column("facts", sa.JSON, nullable=False, server_default="{}"))
    corrected = """SELECT category FROM decisions d WHERE d.revision_id = audit.revision_id
        AND d.decided_at = audit.at AND d.outcome = audit.event LIMIT 1"""
    noted = "event IN ('approve', 'remove', 'escalate', 'note') AND detail <> ''"
    note = f"substr(detail, coalesce(length(({corrected})) + 3, 1))"
    op.execute(
        f"""INSERT INTO notes SELECT audit.id, revision_id, {note}
        FROM audit JOIN revisions r ON r.id = revision_id
        WHERE {noted} AND r.status <> 'erased' AND {note} <> ''"""
    )
    as_json = "json_object" if on_sqlite else "json_build_object"
    op.execute(
        f"""UPDATE audit SET facts = {as_json}('category', ({corrected}))
        WHERE {noted} AND ({corrected}) IS NOT NULL"""
    )
    op.execute(f"UPDATE audit SET detail = '' WHERE {noted}")
    audit = sa.table(
        "audit", *map(sa.column, ("id", "event", "detail")), sa.column("facts", sa.JSON)
    )
    granted = audit.select().where(audit.c.event.in_(("create", "invite", "revoke")))
    for row in db.execute(granted).all():
        db.execute(audit.update().where(audit.c.id == row.id).values(_coded(row.event, row.detail)))
    guard_audit()


def _coded(event: str, detail: str) -> dict[str, Any]:
    if event == "revoke":
        kind, _, name = detail.partition(" ")
        return {"detail": name, "facts": {"kind": kind}}
    if not (found := _ACCESS.fullmatch(detail)):
        return {"detail": detail}
    communities = found["communities"].split(", ") if found["communities"] else []
    facts = {"role": found["role"], "communities": communities}
    named = {"kind": found["kind"]} if found["kind"] else {}
    return {"detail": found["name"] or "", "facts": named | facts}


def _search_keys() -> None:
    for table in ("revisions", "cases"):
        op.add_column(table, sa.Column("search_key", sa.Text, nullable=False, server_default=""))
    db, done = op.get_bind(), 0
    texts = sa.text(
        """SELECT id, text, coalesce(restored, text) FROM revisions
        LEFT JOIN verdicts ON revision_id = id AND revision_id > :done
        WHERE id > :done ORDER BY id LIMIT :most"""
    )
    while rows := db.execute(texts, {"done": done, "most": _ROWS_AT_ONCE}).all():
        keys = [{"id": own, "key": search_key(*read)} for own, *read in rows]
        db.execute(sa.text("UPDATE revisions SET search_key = :key WHERE id = :id"), keys)
        done = rows[-1].id
    op.execute(
        "UPDATE cases SET search_key = (SELECT search_key FROM revisions WHERE id = revision_id)"
    )
