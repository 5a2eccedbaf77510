"""Once a text is erased, no file, page, export or callback holds it, even during a backup."""

import base64
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from random import Random

import pytest

from moderation.domain.posts import Submission
from moderation.service.erase import erase_author, tidy
from moderation.settings import Settings
from moderation.store import backup, scrub
from moderation.store.database import Database
from moderation.store.schema import revisions
from tests.support import acts
from tests.support.acts import bearer, read, send
from tests.support.released import store_released
from tests.support.samples import HARMLESS, INSULT
from tests.support.servers import eventually
from tests.support.stand_in import serving, stand_in

SECRET = "quokka"
WAYS = {
    "erasure": lambda database: erase_author(database, "ann", None),
    "retention": lambda database: tidy(database, retention_days=1e-9),
}


def files_with_it(folder):
    return [f.name for f in folder.rglob("*") if f.is_file() and SECRET.encode() in f.read_bytes()]


def is_pending(database, table):
    with database.reading() as db:
        return db.exec_driver_sql(f"SELECT 1 FROM {table} WHERE status = 'pending'").all()


@pytest.fixture
def database():
    """Upgraded just now, so that a copy from before lies beside it."""
    store_released(Settings(), f"{SECRET} of old")
    with closing(Database(Settings())) as opened:
        with opened.writing() as db:
            db.exec_driver_sql("UPDATE revisions SET status = 'failed'")  # nobody waits for it
        yield opened


@pytest.mark.parametrize("way", WAYS)
def test_no_file_page_export_or_callback_holds_it(way, database, lenient, home, run):
    secret = "whsec_" + base64.b64encode(bytes(32)).decode()
    with stand_in({"/events": {}}) as platform:
        hook = {"platform": "webhook", "secret": secret, "callback_url": f"{platform.url}/events"}
        with serving(Settings(connections={"own": hook}), database, lenient) as client:
            client.headers.update(bearer(database, "admin"))
            acts.sign_in_as_admin(client, database)
            post = {"external_id": "1", "author": "ann", "community": "own"}
            post |= {"author_name": f"{SECRET} fan", "metadata": {"title": SECRET}}
            for text in (f"{SECRET} one", f"{INSULT} {SECRET}"):
                post_id = client.post("/v1/posts", json=post | {"text": text}).json()["id"]
            eventually(lambda: read(database, post_id).verdict)
            about = f"/v1/posts/{post_id}"
            case = client.post(f"{about}/report", json={"reason": f"said {SECRET}"}).json()["id"]
            client.post(f"{about}/appeal", json={"reason": f"I meant {SECRET}"})
            decision = {"decision": "remove", "note": f"for {SECRET}"}
            assert client.post(f"/v1/cases/{case}/decision", json=decision).is_success
            pages = ["", "posts", "audit", "audit.csv", "dashboard", "connections", "model"]
            pages += [f"cases/{number}" for number in range(1, 5)]
            paths = [about, "/v1/events", *(f"/console/{page}" for page in pages)]

            def showing():
                answers = {path: client.get(path) for path in paths}
                assert all(each.is_success for each in answers.values()), answers
                return {path for path, each in answers.items() if SECRET in each.text}

            assert showing() >= {about, "/console/posts", "/console/audit", "/console/audit.csv"}
            assert (SECRET in run("export"), len(files_with_it(home)) >= 2) == (True, True)
            eventually(lambda: not is_pending(database, "revisions"))
            while (claimed := client.post("/v1/cases/claim")).status_code == 200:
                client.post(f"/v1/cases/{claimed.json()['id']}/decision", json=decision)
            eventually(lambda: not is_pending(database, "deliveries"))

            WAYS[way](database)
            assert (showing(), SECRET in run("export"), files_with_it(home)) == (set(), False, [])
            sent = len(platform.calls)
            with database.writing() as db:
                db.exec_driver_sql("UPDATE deliveries SET status = 'pending'")  # as a retry would
            eventually(lambda: not is_pending(database, "deliveries"))
    assert platform.calls[sent:]
    assert not any(SECRET.encode() in call.raw for call in platform.calls[sent:])


@pytest.mark.parametrize("way", WAYS)
def test_a_backup_under_way_holds_up_no_writer_and_keeps_no_text(way, database, home, monkeypatch):
    copy_file, copied, go_on = backup.copy_file, threading.Event(), threading.Event()

    def slowly(*paths):
        with database.snapshot() as db:
            db.exec_driver_sql("SELECT text FROM revisions").all()
            copy_file(*paths)
            copied.set()
            assert go_on.wait(60)

    monkeypatch.setattr(backup, "copy_file", slowly)
    with ThreadPoolExecutor(2) as pool:
        saving = pool.submit(backup.back_up, database, home / "saved.db")
        assert copied.wait(60)
        erasing = pool.submit(WAYS[way], database)
        eventually(lambda: read(database, "post-1").status == "erased")
        send(database, HARMLESS)
        go_on.set()
    assert saving.result() == 1
    if way == "retention":
        tidy(database, None)  # the next sweep, in case this one gave up waiting
    else:
        assert erasing.result().left == []
    assert files_with_it(home) == []


def test_it_says_so_if_a_reader_outlasts_it_and_the_next_sweep_finishes(
    database, home, monkeypatch
):
    monkeypatch.setattr(scrub, "_WAIT_SECONDS", 0.01)
    with database.snapshot() as db:
        db.exec_driver_sql("SELECT text FROM revisions").all()
        [left] = erase_author(database, "ann", None).left
    assert ("a backup or another reader" in left, bool(files_with_it(home))) == (True, True)
    tidy(database, None)
    assert files_with_it(home) == []


def test_erasing_nothing_keeps_the_way_back(database, home):
    assert erase_author(database, "nobody", None).left == []
    assert len(list(home.glob("*.schema-*"))) == 1


@pytest.fixture
def too_large(database, monkeypatch):
    """Rows move between pages as they grow and shrink, and `secure_delete` misses what stays."""
    rng = Random(0)
    for _ in range(100):
        posts = [
            Submission(
                text=f"{SECRET if own else ''} {'x' * rng.randrange(200)}", author=own or "b"
            )
            for own in rng.choices(["ann", None], k=50)
        ]
        acts.submit(database, posts)
        with database.writing() as db:
            for change in ("leased_until = received_at", "leased_until = NULL, status = 'judged'"):
                db.exec_driver_sql(f"UPDATE revisions SET {change} WHERE status = 'pending'")
    monkeypatch.setattr(scrub, "MOST_REWRITTEN_BYTES", 0)


def test_copies_that_sqlite_leaves_in_its_pages_go_too(too_large, home, run):
    assert re.search("Left: .*`moderation compact`", run("erase", "ann"))
    assert run("compact") == "The database's files hold no erased text.\n"
    assert (files_with_it(home), run("erase", "ann")) == ([], "Texts erased: 0.\n")


def test_a_large_file_is_rewritten_in_a_lull_and_not_again_soon(too_large, database, home):
    def last_post_came(**when):
        with database.writing() as db:
            db.execute(revisions.update().values(received_at=datetime.now(UTC) + timedelta(**when)))

    erase_author(database, "ann", None)
    last_post_came(seconds=30)
    tidy(database, None)
    assert database.rewritten_at is None
    last_post_came(hours=-1)
    tidy(database, None)
    assert (bool(database.rewritten_at), files_with_it(home)) == (True, [])
    assert not scrub.is_lull(database)
    erase_author(database, "b", None)
    database.rewritten_at += timedelta(seconds=30)  # however slow this test is
    assert not scrub.is_lull(database)
