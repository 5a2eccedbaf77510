"""Scores of any categories, coded reasons, and what a backtest decides from."""

import re
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

_GRAVITY = {
    "abuse": 0.8,
    "hate": 0.9,
    "threat": 1.0,
    "profanity": 0.3,
    "sexual": 0.8,
    "spam": 0.7,
    "gambling": 0.7,
}
_CODES = {
    "it holds a denied phrase": "denied_phrase",
    "varying one word changes the label: it may be crafted to slip past": "overturned",
    "it looks disguised and scores near a threshold: it may be crafted to slip past": "disguised",
    "a moderator has removed a near-copy of it": "removed",
    "a moderator has approved the same text": "approved",
    "its author is exempt": "exempt",
    "the language is not covered: only Chinese and English are assessed": "language",
}
_THRESHOLD = re.compile(r"(\w+) scores ([\d.]+); (\w+) starts at ([\d.e-]+)")
_REQUIRED: dict[str, Any] = {
    "scores": sa.JSON,
    "severity": sa.Double,
    "needs_help": sa.Boolean,
    "opened_case": sa.Boolean,
    "basis": sa.Text,
    "oddness": sa.Double,
}
_OPTIONAL: dict[str, Any] = {"category": sa.Text, "poll": sa.JSON, "earlier": sa.Text}
_ROWS_AT_ONCE = 10_000


def upgrade() -> None:
    on_sqlite = op.get_bind().dialect.name == "sqlite"
    for name, kind in (_REQUIRED | _OPTIONAL).items():
        op.add_column("verdicts", sa.Column(name, kind))
    _fill_verdicts(on_sqlite)
    _code_reasons()
    with op.batch_alter_table("verdicts") as verdicts:
        for name in _GRAVITY:
            verdicts.drop_column(name)
        for name in _REQUIRED:
            verdicts.alter_column(name, nullable=False)
        verdicts.alter_column("reasons", new_column_name="reason_codes")
    _recount(on_sqlite)
    urgent = sa.text("priority >= 1")
    op.create_index(
        "ix_cases_urgent",
        "cases",
        ["status", "deadline"],
        sqlite_where=urgent,
        postgresql_where=urgent,
    )


def _fill_verdicts(on_sqlite: bool) -> None:
    """With no basis, a backtest measures these posts again."""
    as_json, highest = ("json_object", "max") if on_sqlite else ("json_build_object", "greatest")
    scores = ", ".join(f"'{name}', {name}" for name in _GRAVITY)
    weighted = ", ".join(f"{name} * {gravity}" for name, gravity in _GRAVITY.items())
    likeliest = " ".join(f"WHEN {name} = score THEN '{name}'" for name in _GRAVITY)
    op.execute(
        f"""UPDATE verdicts SET
        scores = {as_json}({scores}),
        severity = {highest}({weighted}),
        category = CASE
            WHEN action = 'block' AND CAST(reasons AS TEXT) LIKE '%denied phrase%'
                AND CAST(reasons AS TEXT) NOT LIKE '%block starts%' THEN 'denied-phrase'
            WHEN precedent = 'removed' THEN 'near-copy'
            WHEN score = 0 THEN NULL {likeliest} END,
        needs_help = false,
        opened_case = action = 'review' OR adversarial OR EXISTS (
            SELECT 1 FROM cases WHERE cases.revision_id = verdicts.revision_id AND kind = 'sample'
        ),
        basis = '',
        oddness = 0,
        earlier = CASE precedent WHEN 'approved' THEN 'unblocked' ELSE precedent END"""
    )


def _code_reasons() -> None:
    db, done = op.get_bind(), 0
    verdicts = sa.table("verdicts", sa.column("revision_id"), sa.column("reasons", sa.JSON))
    key = verdicts.c.revision_id
    worded = verdicts.select().where(verdicts.c.reasons.cast(sa.Text) != "[]").order_by(key)
    while rows := db.execute(worded.where(key > done).limit(_ROWS_AT_ONCE)).all():
        coded = [{"own": own, "reasons": list(map(_coded, reasons))} for own, reasons in rows]
        db.execute(verdicts.update().where(key == sa.bindparam("own")), coded)
        done = rows[-1].revision_id


def _coded(sentence: str) -> dict[str, Any]:
    if sentence in _CODES:
        return {"code": _CODES[sentence], "values": {}}
    if found := _THRESHOLD.fullmatch(sentence):
        category, score, action, threshold = found.groups()
        values = {"score": float(score), "action": action, "threshold": float(threshold)}
        return {"code": "threshold", "values": {"category": category, **values}}
    return {"code": "other", "values": {"sentence": sentence}}


def _recount(on_sqlite: bool) -> None:
    """The counts took each edit for a post, and filed a denied phrase under the likeliest harm."""
    op.add_column(
        "tallies", sa.Column("verdicts", sa.BigInteger, nullable=False, server_default="0")
    )
    op.execute("DELETE FROM tallies")
    in_utc = "" if on_sqlite else "AT TIME ZONE 'UTC'"
    op.execute(
        f"""INSERT INTO tallies (day, community, action, category, evasive, posts, verdicts)
        SELECT date(judged_at {in_utc}), community, action,
            CASE WHEN action = 'allow' THEN '' ELSE coalesce(category, '') END,
            adversarial OR (action <> 'allow' AND CAST(spans AS TEXT) LIKE '%disguise%'),
            count(*) FILTER (WHERE NOT EXISTS (
                SELECT 1 FROM revisions later JOIN verdicts v ON v.revision_id = later.id
                WHERE later.post_id = r.post_id AND later.number > r.number
            )),
            count(*)
        FROM verdicts JOIN revisions r ON r.id = revision_id GROUP BY 1, 2, 3, 4, 5"""
    )
