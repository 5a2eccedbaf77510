"""Posts with pictures, from the intake to erasure. The pictures are pretend ones."""

import time
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import count
from pathlib import Path

import pytest
import sqlalchemy as sa

from moderation import Moderator
from moderation.domain.attachments import Attachment, within_limit
from moderation.domain.callers import Source
from moderation.domain.errors import BacklogFullError
from moderation.domain.policy import Policy
from moderation.domain.posts import Submission
from moderation.lab.reviews import reviewed_rows
from moderation.service.deliver.feed import events_after
from moderation.service.erase import erase_author, tidy
from moderation.service.judge.batch import Judge
from moderation.service.models.live import ActiveModels
from moderation.service.pictures import fetch
from moderation.service.pictures.read import ReaderError
from moderation.service.policy.backtest import backtest
from moderation.service.policy.suggest import Goal
from moderation.service.review.waves import grouped
from moderation.service.submit import limits
from moderation.service.submit.intake import Intake
from moderation.settings import Settings
from moderation.store import backup, schema
from moderation.store.database import Database
from moderation.store.models import shadow
from moderation.worker import picture_reader
from tests.support import acts
from tests.support.acts import ANYWHERE, decide, drain, in_queue, read, reviewer, revision_id
from tests.support.attachments import pretend, read_all, read_pretend, settle
from tests.support.bundles import keyword_bundle
from tests.support.platforms import BAD
from tests.support.samples import HARMLESS
from tests.support.servers import eventually

ON_SQLITE = pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
DOUBTFUL = "mango"
RULES = {"fruit": {"phrases": [DOUBTFUL], "action": "review"}}


@pytest.fixture(scope="module")
def strict(moderator):
    return moderator.under(Policy(denied_phrases=[BAD], rules=RULES))


def send(database, text, *pictures, **fields):
    [post_id] = acts.send(database, text, **{"attachments": pictures} | fields)
    return post_id


def action(database, post_id):
    verdict = read(database, post_id).verdict
    return verdict and verdict.action


def keep_waiting(database):
    """For a minute."""
    with database.writing() as db:
        then = datetime.now(UTC) - timedelta(minutes=1)
        db.execute(schema.revisions.update().values(received_at=then, leased_until=then))


def files(database):
    with database.reading() as db:
        return sorted(filter(None, db.scalars(sa.select(schema.pictures.c.content))))


def test_texts_go_past_waiting_pictures_and_only_a_flagged_copy_is_kept(database, strict):
    bad, fine = send(database, "", pretend(BAD)), send(database, "look", pretend(HARMLESS))
    plain, captioned = send(database, HARMLESS), send(database, BAD, pretend("a cat"))
    drain(database, strict)
    assert [read(database, each).status for each in (bad, fine)] == ["pending"] * 2
    assert (action(database, plain), action(database, captioned)) == ("allow", "block")
    assert read(database, captioned).verdict.pictures[0].unread == "skipped"
    settle(database, strict)
    assert (action(database, bad), action(database, fine)) == ("block", "allow")
    assert files(database) == [b"copy of a cat", f"copy of {BAD}".encode()]
    events = events_after(database, ANYWHERE, 0, 10).events
    assert len(events) == 4
    assert {each.post_id: each.verdict for each in events}[bad].pictures[0].text == BAD


def test_a_caption_that_goes_to_review_waits_for_its_picture_but_not_for_long(database, strict):
    advert = send(database, DOUBTFUL, pretend(BAD))
    hanging = [send(database, text, Attachment.on_platform("1", {})) for text in (DOUBTFUL, "look")]
    settle(database, strict)
    assert [action(database, each) for each in (advert, *hanging)] == ["block", None, None]
    keep_waiting(database)
    drain(database, strict)
    assert [action(database, each) for each in hanging] == ["review", None]


@ON_SQLITE
def test_a_rule_on_unread_pictures_waits_for_them(database, moderator):
    wary = moderator.under(Policy(rules={"wary": {"unread_picture": True, "action": "block"}}))
    many = within_limit([pretend(look=look) for look in range(12)])
    huge = Attachment.sent(bytes(10 * 2**20 + 1))
    posts = [send(database, "", *each) for each in ([pretend()], many, [huge])]
    settle(database, wary)
    verdicts = [read(database, each).verdict for each in posts]
    assert [(each.action, each.pictures[-1].unread) for each in verdicts] == [
        ("allow", None),
        ("block", "too_many_pictures"),
        ("block", "too_many_bytes"),
    ]


def test_a_picture_outlasts_a_kill_and_one_that_always_crashes_says_so(database, strict):
    def killed(_):
        raise KeyboardInterrupt

    def crashing(content):
        if b"poison" in content:
            raise ReaderError("it ended")
        return read_pretend(content)

    post_id = send(database, "", pretend(BAD), pretend("poison"))
    with pytest.raises(KeyboardInterrupt):
        read_all(database, killed, lease_seconds=3600)  # so long that it counts as run out
    read_all(database, crashing)
    drain(database, strict)
    verdict = read(database, post_id).verdict
    assert (verdict.action, [each.unread for each in verdict.pictures]) == (
        "block",
        [None, "failed"],
    )


@ON_SQLITE
def test_a_slow_reader_keeps_its_picture(database, monkeypatch):
    def slow(content):
        later = datetime.now(UTC) + timedelta(minutes=2)
        monkeypatch.setattr("moderation.service.pictures.read.clock", lambda _: later)
        read_all(database, lambda _: pytest.fail("another reader took it"))
        return read_pretend(content)

    send(database, "", pretend(BAD))
    read_all(database, slow)
    assert files(database) == [f"copy of {BAD}".encode()]


def test_a_picture_that_is_read_while_its_text_is_leased_is_not_waited_for(database, strict):
    watched = acts.watched(strict, lambda _: read_all(database))
    watched.with_pictures = strict.with_pictures
    post_id = send(database, "look", pretend(BAD))
    drain(database, watched)
    assert action(database, post_id) == "block"


def test_repeats_and_edits(database, strict):
    def after(text, pictures, **fields):
        post_id = send(database, text, attachments=pictures, external_id="1", **fields)
        settle(database, strict)
        return read(database, post_id).revision, action(database, post_id)

    cat, advert, then = (pretend("a cat"),), (pretend(BAD),), datetime.now(UTC)
    assert after("look", cat, sent_at=then) == after("look", cat, sent_at=then) == (1, "allow")
    assert after("look", advert, sent_at=then) == (2, "block")
    assert after("look", cat, sent_at=then) == after("look", None) == (2, "block")
    assert after("look here", None) == (3, "block")
    assert after("look here", ()) == (4, "allow")
    assert files(database) == [f"copy of {BAD}".encode()]


def test_copies_of_a_removed_picture_go_to_review_until_an_undo(database, strict):
    def actions(*posts, community="games"):
        ids = [send(database, *each, community=community) for each in posts]
        settle(database, strict)
        return [action(database, each) for each in ids]

    mod, said = reviewer(database, "mod"), "the guild meets on Friday"
    removed = send(database, "look at this", pretend(said, 1), community="games")
    settle(database, strict)
    decide(mod, database, removed, "remove")
    copy = "", pretend("the gui1d meets on Fnday", 1, changed_bits=20)
    others = [("look at this",), ("look at this", pretend(said, 2)), ("", pretend(HARMLESS, 1))]
    assert actions(copy, *others) == ["review", "allow", "allow", "allow"]
    assert actions(copy, community="books") == ["allow"]
    assert list(reviewed_rows(database, None)) == []
    mod.undo(revision_id(database, removed))
    assert actions(copy) == ["allow"]


@ON_SQLITE
def test_a_picture_that_is_removed_unread_counts_against_its_copies_only(database, strict):
    removed = send(database, "image.png", pretend(HARMLESS))
    decide(reviewer(database, "mod"), database, removed, "remove")
    other, copy = (send(database, "image.png", pretend(HARMLESS, look)) for look in (1, 0))
    keep_waiting(database)
    settle(database, strict)
    assert (action(database, other), action(database, copy)) == ("allow", "review")


@ON_SQLITE
def test_an_approval_covers_the_same_text_only_with_the_same_picture(database, strict):
    first = send(database, "look", pretend(DOUBTFUL), external_id="1")
    alone = send(database, f"a {DOUBTFUL}")
    settle(database, strict)
    for post_id in (first, alone):
        decide(reviewer(database, post_id), database, post_id, "approve")
    other = pretend(f"cheap {DOUBTFUL}")
    posts = [send(database, "look", pretend(DOUBTFUL)), send(database, "look", other)]
    posts += [
        send(database, f"a {DOUBTFUL}", other),
        send(database, "look", other, external_id="1"),
    ]
    settle(database, strict)
    assert [action(database, each) for each in posts] == ["allow", "review", "review", "review"]


@ON_SQLITE
def test_an_overturned_block_of_a_caption_covers_its_picture_alone(database):
    keywords = Moderator(Settings(model=keyword_bundle(Path("nine"))))
    first = send(database, "you idiot", pretend("a cat"))
    settle(database, keywords)
    assert action(database, first) == "block"
    decide(reviewer(database, "mo"), database, first, "approve")
    uploaded_again = replace(pretend("a cat"), key="another")
    posts = [send(database, "you idiot", each) for each in (uploaded_again, pretend("a dog", 1))]
    settle(database, keywords)
    assert [action(database, each) for each in posts] == ["allow", "block"]


@ON_SQLITE
def test_taking_a_flagged_picture_out_closes_its_case(database, strict):
    for pictures, cases in (([pretend(DOUBTFUL)], 1), ([], 0)):
        send(database, "look", *pictures, external_id="1")
        settle(database, strict)
        assert len(in_queue(database)) == cases


@ON_SQLITE
def test_stopping_does_not_wait_for_a_slow_picture(database, monkeypatch):
    Path("endless.py").write_text("import time; open('started', 'w'); time.sleep(600)")
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()))
    monkeypatch.setattr(picture_reader, "_PROGRAM", "endless")
    send(database, "", pretend(BAD))
    with picture_reader.reading_pictures(Settings(), database, lambda: None):
        eventually(Path("started").exists)
    read_all(database)
    assert files(database) == [f"copy of {BAD}".encode()]


@ON_SQLITE
def test_readers_that_share_a_turn_read_everything_one_at_a_time(database, monkeypatch):
    steps = []

    def read_slowly(_, content):
        steps.append("start")
        time.sleep(0.1)
        steps.append("end")
        return read_pretend(content)

    monkeypatch.setattr(picture_reader.ReaderProcess, "read", read_slowly)
    send(database, "", *(pretend(BAD, look) for look in range(4)))
    reader = partial(picture_reader.reading_pictures, Settings(), database, list, Path("turn"))
    with reader(), reader():
        eventually(lambda: len(steps) == 8)
    assert (steps, files(database)) == (["start", "end"] * 4, [f"copy of {BAD}".encode()] * 4)


@ON_SQLITE
def test_other_pictures_make_no_flood_retry_or_wave(database, strict):
    send(database, "image.png", pretend(BAD), author="ann")
    album = [send(database, "image.png", pretend(look=n), author="ann") for n in range(1, 15)]
    same = [send(database, "", pretend(), author="bob") for _ in range(12)]
    settle(database, strict)
    assert {action(database, each) for each in album} == {"allow"}
    assert read(database, same[-1]).verdict.rules == ("flood",)
    for look in (1, 1, 2):
        send(database, "", pretend(DOUBTFUL, look), community="waves")
    settle(database, strict)
    assert sorted(map(len, grouped(in_queue(database, search=DOUBTFUL), 10))) == [1, 2]


@pytest.mark.parametrize("way", ["erasure", "retention"])
def test_erasing_takes_the_pictures_and_what_was_read(way, database, strict, home):
    pictures = pretend(f"{BAD} quokka"), pretend("quokka", 1)
    post_id = send(database, "", *pictures, author="ann", external_id="1")
    settle(database, strict)
    if way == "erasure":
        send(database, "", pretend("an unread quokka"), author="ann")
        erase_author(database, "ann", None)
    else:
        tidy(database, retention_days=1e-9)
    send(database, "", *pictures, author="ann", external_id="1")
    assert (read(database, post_id).status, read(database, post_id).verdict.pictures) == (
        "erased",
        (),
    )
    assert acts.count(database, schema.pictures) == 0
    assert acts.count(database, schema.waiting_pictures) == 0
    assert not [each for each in home.rglob("*") if b"quokka" in each.read_bytes()]


def test_a_backup_holds_kept_and_waiting_pictures(database, strict):
    send(database, "", pretend(BAD))
    settle(database, strict)
    waiting = send(database, "", pretend(f"more {BAD}"))
    drain(database, strict)
    backup.back_up(database, Path("backup.db"))
    with closing(Database(Settings(database_url="sqlite:///new.db"))) as restored:
        backup.restore(Path("backup.db"), restored)
        settle(restored, strict)
        assert (action(restored, waiting), len(files(restored))) == ("block", 2)


@ON_SQLITE
def test_a_backtest_and_a_shadow_model_see_the_pictures(database, strict, moderator):
    for text in (BAD, "a kiwi", HARMLESS):
        send(database, "look", pretend(text))
    read_all(database)
    Judge(database, lambda: ActiveModels(strict, strict), Settings()).batch()
    with database.reading() as db:
        tried = shadow.figures(db, strict.model_version, None)
    assert (tried.posts, tried.changes) == (3, {})
    candidate = Policy(denied_phrases=[BAD, "kiwi"])
    found = backtest(database, strict, candidate, communities=None, days=1, goal=Goal())
    assert found.changes == {"allow to block": 1}


def test_a_flood_of_pictures_leaves_room_for_texts_and_turns_for_others(database, monkeypatch):
    monkeypatch.setattr(limits, "_RECOUNT_SECONDS", -1)
    intake, looks = (
        Intake(database, Settings(queue={"picture_megabytes": 1}), lambda: None),
        count(),
    )

    def submit(sender, community):
        picture = pretend(sender + community, next(looks))
        post = Submission(text="", community=community, attachments=(picture,))
        intake.submit(Source(name=sender), [post])

    for _ in range(6):
        submit("a", "1")
    with pytest.raises(BacklogFullError, match="pictures"):
        submit("a", "1")
    intake.submit(Source(name="a"), [Submission(text=HARMLESS, community="1")])
    submit("a", "2")
    submit("b", "1")
    order = []
    read_all(database, lambda file: order.append(read_pretend(file)[0].text) or read_pretend(file))
    assert order[:4] == ["a1", "b1", "a2", "a1"]


def test_a_post_does_not_wait_for_a_connection_that_is_gone(database, strict, monkeypatch):
    post = Submission(text="look", attachments=(Attachment.on_platform("1", {"id": 1}),))
    [post_id] = Intake(database, Settings(), lambda: None).submit(Source.connection("old"), [post])
    monkeypatch.setattr(fetch, "_ABANDONED_AFTER", timedelta(0))
    fetch.give_up_abandoned(database, Settings(connections={"old": {"platform": "qq"}}))
    settle(database, strict)
    assert action(database, post_id) is None
    fetch.give_up_abandoned(database, Settings())
    drain(database, strict)
    assert read(database, post_id).verdict.pictures[0].unread == "unavailable"


@ON_SQLITE
def test_a_post_with_no_picture_never_touches_their_tables(database, strict):
    statements = []
    sa.event.listen(database._engine, "before_cursor_execute", lambda *a: statements.append(a[2]))
    acts.send(database, HARMLESS, BAD, DOUBTFUL, author="ann")
    drain(database, strict)
    assert statements
    assert not [each for each in statements if " pictures " in each or "waiting_pictures" in each]
