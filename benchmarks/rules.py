"""Measure the rules: what they cost, what they hold of ordinary chat, and what gets past `retry`.

python -m benchmarks.rules lists EVALUATION_FOLDER [--size PHRASES]
python -m benchmarks.rules conduct TIMELINES_FOLDER [--size STORED_POSTS] [--database URL]
python -m benchmarks.rules timelines TIMELINES_FOLDER
python -m benchmarks.rules retry [--size AUTHORS]
"""

import argparse
import json
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from itertools import cycle, islice
from pathlib import Path
from random import Random
from string import ascii_lowercase
from tempfile import TemporaryDirectory
from unittest.mock import patch

import sqlalchemy as sa

from benchmarks.workloads import workload
from moderation import Moderator
from moderation.detect.bundle.folder import Bundle
from moderation.domain.posts import MAX_BATCH_POSTS, Submission
from moderation.domain.rules.built_in import BUILT_IN
from moderation.service.judge.conduct import Recollection
from moderation.settings import Settings, read_settings
from moderation.store.database import Database
from moderation.store.schema import posts, revisions, verdicts
from moderation.text.words import is_han
from tests.support.acts import drain, submit

START = datetime.now(UTC) - timedelta(hours=3)
ROUNDS, TRIES = 3, 100
# Model-written. The spaces in Chinese part the words that are respelt.
PLANTED = {
    "en": ("watch my stream instead", "this channel is dead, everyone leave", "go|kill|your|self"),
    "zh": ("这个主播真没意思别看了", "这个直播间完蛋了大家快跑", "你|是|个|傻|逼"),
}
INSULTS = [
    *("idiot", "you stupid idiot", "go kill yourself", "shut up bitch", "you worthless moron"),
    *("傻逼", "你 是 个 傻逼", "滚 吧 废物", "你 这个 脑残 东西", "死 全家 的 畜生"),
]


def lists(folder: Path, size: int) -> None:
    """The phrases are made of the model's own words, so that posts often begin one."""
    rng, words = Random(0), Bundle(None).readings().vocabulary.content.words
    han, latin = [w for w in words if is_han(w)], [w for w in words if w.isascii() and w.isalpha()]
    phrases = ["".join(rng.choices(han[:3000], k=rng.randint(2, 5))) for _ in range(size // 2)]
    phrases += [" ".join(rng.choices(latin, k=rng.randint(2, 3))) for _ in range(size // 2)]
    domains = ["".join(rng.choices(ascii_lowercase, k=12)) + ".com" for _ in range(2 * size)]
    plain = Moderator(Settings(threads=1))
    with TemporaryDirectory() as name:
        Path(name, "phrases.txt").write_text("\n".join(phrases), "utf-8")
        Path(name, "domains.txt").write_text("\n".join(domains), "utf-8")
        rule = "[policy.rules.own]\nphrases_file = 'phrases.txt'\ndomains_file = 'domains.txt'"
        Path(name, "moderation.toml").write_text(rule)
        began = time.process_time()
        listed = plain.under(read_settings(Path(name, "moderation.toml")).policy)
        listed.check(["hello"])
    print(f"{size:,} phrases and {2 * size:,} domains load in {time.process_time() - began:.1f} s")
    for mix in ("English chat", "Chinese chat"):
        texts, seconds = workload(folder, mix, 1500), {plain: [], listed: []}
        for moderator in [plain, listed] * ROUNDS:
            began = time.process_time()
            moderator.check(texts)
            seconds[moderator].append(time.process_time() - began)
        report(mix, len(texts), min(seconds[plain]), min(seconds[listed]))


def conduct(folder: Path, size: int, url: str | None) -> None:
    """One thread submits and judges. The baseline does not even recall conduct."""
    moderator, chat = Moderator(Settings(threads=1)), list(timelines_in(folder).values())
    count = min(size, len(chat[0]))
    with opened(url) as database:
        fill(database, chat[0], size)
        seconds = {False: [], True: []}
        for turn, recalls in enumerate([False, True] * ROUNDS):
            sent = [
                post_of(row, f"c{2 * turn + n}")
                for n, rows in enumerate(chat)
                for row in rows[:count]
            ]
            began = time.perf_counter()
            with recalling(recalls):
                judge(database, moderator, sent)
            seconds[recalls].append(time.perf_counter() - began)
    report(f"{size:,} stored posts", len(sent), min(seconds[False]), min(seconds[True]))


def timelines(folder: Path) -> None:
    moderator = Moderator(Settings())
    for language, rows in timelines_in(folder).items():
        flood, raid, split = PLANTED[language]
        planted = {
            "flood": [(300 + n, "flooder", flood) for n in range(20)],
            "raid": [(700 + n, f"raider{n}", raid + "!" * (n % 3)) for n in range(40)],
            "split": [(1000 + 2 * n, "splitter", text) for n, text in enumerate(split.split("|"))],
        }
        kinds = {row: kind for kind, own in planted.items() for row in own}
        sent = sorted([*rows, *kinds], key=lambda row: row[0])
        with opened(None) as database:
            found = judge(database, moderator, list(map(post_of, sent)))
        ordinary = (v for row, v in zip(sent, found, strict=True) if row not in kinds)
        held = Counter(v.category for v in ordinary if v.category in BUILT_IN)
        print(f"{language}: {held.total() / len(rows):.2%} of ordinary posts held: {dict(held)}")
        caught = Counter(
            kinds[row]
            for row, v in zip(sent, found, strict=True)
            if row in kinds and v.action != "allow"
        )
        print("   held:", {kind: f"{caught[kind]} of {len(own)}" for kind, own in planted.items()})


def retry(authors: int) -> None:
    """Each try respells every word once or twice, with TextBugger's bugs and with unseen ones."""
    from moderation.lab.attack.bugs import Bugs, UnseenBugs

    rng, moderator, readings = Random(0), Moderator(Settings()), Bundle(None).readings()
    bugs = [Bugs(readings), UnseenBugs(readings)]

    def respelt(word: str) -> str:
        for _ in range(rng.randint(1, 2)):
            word = rng.choice(rng.choice(bugs).of(word, 50) or [word])
        return word

    sent = []
    for author, insult in enumerate(islice(cycle(INSULTS), authors)):
        space = " " if insult.isascii() else ""
        tries = [space.join(map(respelt, insult.split())) for _ in range(TRIES)]
        texts = [space.join(insult.split()), *tries]
        sent += [post_of((30 * n, str(author), text)) for n, text in enumerate(texts)]
    with opened(None) as database:
        found = list(zip(sent, judge(database, moderator, sent), strict=True))
    through = [post for post, v in found if v.action == "allow"]
    needed = {post.author for post, v in found if v.category == "retry"}
    print(f"of {authors} authors, {len({p.author for p in through})} got a respelling through")
    print(f"and {len(needed | {p.author for p in through})} would have without the rule")
    print([post.text for post in through])


def timelines_in(folder: Path) -> dict[str, list[tuple[float, str, str]]]:
    return {
        path.name[:2]: [
            (row["at"], row["author"], row["text"])
            for row in map(json.loads, path.read_text("utf-8").splitlines())
        ]
        for path in sorted(folder.glob("*.jsonl"))
    }


def post_of(row: tuple[float, str, str], community: str = "") -> Submission:
    at, author, text = row
    sent_at = START + timedelta(seconds=at)
    return Submission(text=text, author=author, community=community, sent_at=sent_at)


def judge(database: Database, moderator: Moderator, sent: list[Submission]) -> list[sa.Row]:
    for start in range(0, len(sent), MAX_BATCH_POSTS):
        submit(database, sent[start : start + MAX_BATCH_POSTS])
    drain(database, moderator)
    latest = sa.select(*verdicts.c["action", "category"]).order_by(verdicts.c.revision_id.desc())
    with database.reading() as db:
        return db.execute(latest.limit(len(sent))).all()[::-1]


def fill(database: Database, chat: list[tuple[float, str, str]], size: int) -> None:
    """Earlier posts of the same authors, in the same communities."""
    communities = 4 * ROUNDS
    for start in range(0, size, 10_000):
        rows = [
            {
                "id": f"old{n}",
                "post_id": f"old{n}",
                "community": f"c{n % communities}",
                "channel": "",
            }
            | {"author": author, "text": text, "notable": n % 3 == 0, "status": "judged"}
            | dict.fromkeys(("sent_at", "received_at"), START - timedelta(seconds=size - n + 7200))
            | {"number": 1, "latest_revision": 1, "attempts": 1}
            for n in range(start, min(size, start + 10_000))
            for _, author, text in [chat[n // communities % len(chat)]]
        ]
        with database.writing() as db:
            db.execute(posts.insert(), rows)
            db.execute(
                revisions.insert(), [{k: v for k, v in r.items() if k != "id"} for r in rows]
            )
    with database.writing() as db:
        db.exec_driver_sql("ANALYZE" if db.dialect.name == "postgresql" else "SELECT 1")


@contextmanager
def recalling(recalls: bool) -> Iterator[None]:
    def blind(db, measurer, sent, found):
        unnamed = [Submission(text="")] * len(sent)
        return Recollection(db, measurer, unnamed, found)

    with patch("moderation.service.judge.recall.Recollection", Recollection if recalls else blind):
        yield


@contextmanager
def opened(url: str | None) -> Iterator[Database]:
    with TemporaryDirectory() as name:
        settings = Settings(database_url=url or f"sqlite:///{name}/posts.db")
        with closing(Database(settings)) as database:
            yield database


def report(name: str, count: int, without: float, with_rules: float) -> None:
    rates = f"{count / without:,.0f} posts a second without, {count / with_rules:,.0f} with"
    print(f"{name}: {rates}: {1 - without / with_rules:.1%} less")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["lists", "conduct", "timelines", "retry"])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--size", type=int)
    parser.add_argument("--database", help="the URL of an empty one; by default, SQLite")
    given = parser.parse_args()
    match given.part:
        case "lists":
            lists(given.folder, given.size or 50_000)
        case "conduct":
            conduct(given.folder, given.size or 1_000_000, given.database)
        case "timelines":
            timelines(given.folder)
        case _:
            retry(given.size or 100)


if __name__ == "__main__":
    main()
