import gzip
import json
import re
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from moderation.lab.evaluate import roc_auc
from moderation.settings import Settings
from moderation.store.database import Database
from tests.support.acts import drain, send
from tests.support.samples import CHINESE_HARMLESS, CHINESE_INSULT, HARMLESS, INSULT
from tests.support.servers import free_port


def json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def test_check_prints_a_json_line_a_text_and_stores_nothing(run, home):
    first, second = map(json.loads, run("check", "--json", INSULT, CHINESE_HARMLESS).splitlines())
    assert (first["restored"], second["action"]) == ("you stupid idiot", "allow")
    assert {"score", "scores", "vote_ratio", "adversarial", "reasons", "spans"} < set(first)
    assert not home.exists()


def test_check_shows_a_post_as_text(run):
    printed = run("check", f"[bold]\x1b[2J\udcff {INSULT}")
    assert "[bold]" in printed
    assert "\x1b" not in printed
    assert "you stupid idiot" in printed


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("posts.txt", f"{HARMLESS}\n{CHINESE_HARMLESS}".encode()),
        ("posts.txt", f"\ufeff{HARMLESS}\r\n\r\n{CHINESE_HARMLESS}\r\n".encode()),
        ("POSTS.JSONL", json_lines([{"Text": HARMLESS}, {"text": CHINESE_HARMLESS}]).encode()),
        ("posts.txt.gz", gzip.compress(f"{HARMLESS}\n{CHINESE_HARMLESS}".encode())),
    ],
    ids=["plain", "windows", "json", "gzip"],
)
def test_check_reads_files_as_people_save_them(run, name, content):
    Path(name).write_bytes(content)
    lines = run("check", "--json", "--file", name).splitlines()
    assert [json.loads(line)["restored"] for line in lines] == [HARMLESS, CHINESE_HARMLESS]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.jsonl", b'{"text": "hi"}\n{"body": "hi"}', "line 2: no column is named 'text'"),
        ("a.jsonl", b'{"text": "hi", "harmful": "maybe"}', "line 1: harmful: "),
        ("a.jsonl", b'{"text": "hi", "labels": {"so rude": 1}}', "labels.so rude: "),
        ("a.jsonl", b"hello", "line 1: each line should be one JSON object"),
        ("a.jsonl", b'{"text": "hi"}', "no row has `harmful`"),
        ("a.txt", CHINESE_HARMLESS.encode("gb18030"), "not UTF-8"),
        ("a.txt", b"x" * 65_537, "line 1: text: .*65536"),
        ("a.jsonl.gz", b"plain", "Not a gzipped file"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_refused_with_its_cause(run, name, content, cause):
    Path(name).write_bytes(content)
    assert re.search(cause, run("evaluate", name, status=2))


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGHUP])
def test_a_command_that_is_stopped_leaves_no_posts_behind(tmp_path, monkeypatch, stop):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    sent = {"type": "message", "ts": "1714564800.000100", "text": HARMLESS, "pad": "x" * 3000}
    with subprocess.Popen(
        [sys.executable, "-m", "moderation", "check", "--file=-", "--format=json", "--out=a.csv"],
        stdin=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # under nohup too
    ) as command:
        command.stdin.write("[\n" + f"{json.dumps(sent)},\n" * 1000)  # it waits until it is read
        command.stdin.flush()
        assert len(list(tmp_path.glob("*/draft")) + list(tmp_path.glob("*/history.db"))) == 2
        command.send_signal(stop)
    assert (command.returncode, list(tmp_path.glob("tmp*"))) == (130, [])


def test_a_path_that_the_system_refuses_is_named(run):
    assert run("init", "a" * 300, status=2).endswith("aaa: File name too long\n")


def test_evaluate_reports_auc_caught_and_wrongly_flagged(run):
    rows = [
        {"text": INSULT, "harmful": 1, "labels": {"abuse": 1}, "original": "you stupid idiot"},
        {"text": CHINESE_INSULT, "harmful": 1},
        {"text": HARMLESS, "harmful": 0, "labels": {"abuse": 0}},
        {"text": HARMLESS, "harmful": 1},
        {"text": CHINESE_HARMLESS},
    ]
    Path("rows.jsonl").write_text(json_lines(rows))
    report = json.loads(run("evaluate", "rows.jsonl", "--json"))
    figures = [report[name] for name in ("rows", "auc", "caught", "wrongly_flagged")]
    assert figures == pytest.approx([4, 2.5 / 3, 2 / 3, 0])
    assert report["categories"]["abuse"]["auc"] == 1
    assert report["restoration"] == {"before": 2, "after": 0}
    assert "66.7%" in run("evaluate", "rows.jsonl")


def test_auc_counts_ties_as_half_and_needs_both_classes():
    assert roc_auc([0.9, 0.4], [0.4, 0.1]) == 3.5 / 4
    assert roc_auc([], [0.1]) is None


def test_keys_are_created_listed_and_revoked(run):
    assert re.fullmatch(r"mod_[\w-]{43}\n", run("keys", "create", "bot"))
    assert "exists" in run("keys", "create", "bot", status=2)
    run("keys", "create", "ann", "--role", "moderator")
    run("keys", "revoke", "bot")
    assert run("keys", "list").split() == ["moderator", "ann"]
    assert "no key is named" in run("keys", "revoke", "bot", status=2)


def test_users_are_invited_and_keys_confined(run, monkeypatch):
    monkeypatch.setenv("MODERATION_PUBLIC_URL", "https://mod.example/")
    link = run("users", "invite")
    assert re.fullmatch(r"https://mod\.example/console/join/[\w-]{43}\n", link)
    assert "a platform gets a key" in run("users", "invite", "--role", "platform", status=2)
    run("keys", "create", "bot", "--community", "a", "--community", "b")
    assert "(in a, b)" in run("keys", "list")
    assert "no user is named" in run("users", "revoke", "bot", status=2)


def test_the_doctor_passes_what_works_and_names_what_does_not(run, monkeypatch):
    assert "database: none yet" in run("doctor")
    run("migrate")
    assert run("doctor").split()[-4:] == ["ok", "database", "ok", "model"]
    monkeypatch.setenv("MODERATION_BROKER_URL", f"redis://:hunter2@127.0.0.1:{free_port()}")
    monkeypatch.setenv("MODERATION_MODEL", "absent")
    printed = run("doctor", status=1)
    assert re.search("FIX  model: .*absent.*FIX  broker: cannot connect", printed, re.DOTALL)
    assert "hunter2" not in printed


def test_backtest_reports_changes_and_suggests_thresholds(run, moderator):
    Path("candidate.toml").write_text("[policy]\ndenied_phrases = ['lunch']")
    run("migrate")
    assert "on 0 posts" in run("backtest", "candidate.toml", "--reviews-a-day", "5")
    with closing(Database(Settings())) as database:
        send(database, HARMLESS, CHINESE_HARMLESS)
        drain(database, moderator)
    assert json.loads(run("backtest", "candidate.toml", "--json"))["changes"] == {
        "allow to block": 1
    }
    assert "abuse = { review = " in run("backtest", "candidate.toml", "--false-flags", "0.01")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["check"], "texts to judge or --file"),
        (["check", "--file", "absent.txt"], "absent.txt: No such file"),
        (["backtest", "absent.toml"], "absent.toml: No such file"),
        (["worker"], "MODERATION_BROKER_URL"),
    ],
)
def test_a_command_says_what_it_lacks(run, arguments, cause):
    assert cause in run(*arguments, status=2)
