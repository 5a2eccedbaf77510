"""Time the console on a million posts: python -m benchmarks.console EVALUATION_FOLDER"""

import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import httpx2
import sqlalchemy as sa

from benchmarks.workloads import workload
from moderation import Moderator
from moderation.domain.policy import Policy
from moderation.domain.review.cases import Choice, Outcome
from moderation.service.accounts.invitations import invite
from moderation.settings import Settings
from moderation.store import schema
from moderation.store.database import Database
from tests.support import acts, servers

JUDGED, COPIES, DAYS = 4_000, 250, 30
CANDIDATE = """
[policy]
denied_phrases = ["homework"]
thresholds.abuse.review = 0.7
communities.c1.thresholds.profanity.review = "never"
"""


def fill(database: Database, folder: Path) -> None:
    """Judge a few thousand posts, decide two cases in three, and copy it all over a month."""
    rng = Random(0)
    texts = [t for name in ("English", "Chinese") for t in workload(folder, f"{name} chat", 2000)]
    texts = rng.choices(texts, k=JUDGED)
    for start in range(0, JUDGED, 10):
        place = {"community": f"c{rng.randrange(10)}", "channel": f"h{rng.randrange(5)}"}
        acts.send(database, *texts[start : start + 10], **place, author=f"a{start}")
    acts.drain(database, Moderator(Settings(policy=Policy(sample=0.01))))
    review = acts.reviewer(database, "bench")
    for case in list(iter(review.claim, None)):
        if rng.random() < 2 / 3:
            review.decide_case(case.id, Choice(outcome=rng.choice(list(Outcome))))
    with database.writing() as db:
        db.execute(schema.cases.update().values(claimed_by=None, claimed_until=None))
        for copy in range(1, COPIES):
            copy_rows(db, copy)
        for day in range(1, DAYS):
            columns = [sa.literal(datetime.now(UTC).date() - timedelta(day)), *schema.tallies.c[1:]]
            today = sa.select(*columns).where(schema.tallies.c.day == datetime.now(UTC).date())
            db.execute(schema.tallies.insert().from_select(schema.tallies.c.keys(), today))
        if db.dialect.name == "postgresql":
            for table in ("revisions", "decisions", "audit"):
                db.exec_driver_sql(f"SELECT setval('{table}_id_seq', {JUDGED * COPIES})")
            db.exec_driver_sql("ANALYZE")  # as its autovacuum would have


def copy_rows(db: sa.Connection, copy: int) -> None:
    at = datetime.now(UTC) - timedelta(days=DAYS * (1 - copy / COPIES))

    def changed(column: sa.Column) -> sa.ColumnElement:
        if column.name in ("id", "post_id", "case_id", "revision_id", "decision_id"):
            is_text = isinstance(column.type, sa.Text)
            return sa.literal(f"x{copy:03}") + column if is_text else column + copy * JUDGED
        if isinstance(column.type, schema.UtcDateTime) and not column.name.endswith("until"):
            return sa.literal(at, column.type)
        return column

    for name in ("posts", "revisions", "verdicts", "cases", "decisions", "strikes", "audit"):
        table = schema.metadata.tables[name]
        [key] = table.primary_key
        originals = key < "x" if isinstance(key.type, sa.Text) else key <= JUDGED
        rows = sa.select(*map(changed, table.c)).where(originals)
        db.execute(table.insert().from_select(table.c.keys(), rows))


def report(name: str, request: Callable[[], httpx2.Response], times: int = 20) -> None:
    taken = []
    for _ in range(times):
        began = time.perf_counter()
        request().raise_for_status()
        taken.append(1000 * (time.perf_counter() - began))
    print(
        f"  {name:<34}{statistics.median(taken):>8,.0f} ms, at worst {max(taken):,.0f}", flush=True
    )


def measure(client: httpx2.Client, invitation: str) -> None:
    def form(page: httpx2.Response) -> dict[str, str]:
        return dict(re.findall(r'name="(token|seen)" value="(\w+)"', page.text))

    client.follow_redirects = True
    join = f"/console/join/{invitation}"
    account = {"name": "admin", "password": "benchmark password"}
    token = form(client.post(join, data=form(client.get(join)) | account))
    page = client.post("/console/next", data=token)

    def decide() -> httpx2.Response:
        nonlocal page
        page = client.post(page.url, data=form(page) | {"act": "approve"})
        return page

    rng = Random(0)
    report("a case", lambda: client.get(f"/console/cases/{rng.randint(1, JUDGED * COPIES)}"))
    report("a decision and the next case", decide)
    for path in (
        "",
        "?community=c1&category=abuse",
        "?search=unheard",
        "posts?action=block",
        "posts?search=unheard",
        "audit",
        "dashboard?days=30",
    ):
        report(f"/{path}", lambda path=path: client.get(f"/console/{path}"))
    candidate = {**token, "text": CANDIDATE, "days": 90, "false_flags_percent": 1}
    report("backtest, with a suggestion", lambda: client.post("/console/policy", data=candidate), 1)


def main(folder: Path) -> None:
    with TemporaryDirectory() as home, servers.postgresql() as server:
        urls = {"SQLite": f"sqlite:///{home}/big.db", "PostgreSQL": servers.new_database(server)}
        for name, url in urls.items():
            with closing(Database(Settings(database_url=url))) as database:
                fill(database, folder)
                invitation = invite(database, acts.ANYWHERE)
                posts, cases = (acts.count(database, t) for t in (schema.posts, schema.cases))
            print(f"{name}: {posts:,} posts and {cases:,} cases, a third of them open")
            environment = os.environ | {"MODERATION_DATABASE_URL": url, "MODERATION_HOME": home}
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            with servers.service(env=environment, **quiet) as client:
                measure(client, invitation)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
