"""Discord, QQ and Slack keep no event for us. What was not stored comes from their history."""

import asyncio
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import partialmethod

import discord
import pytest
from moderation.integrations import inbox

from moderation.domain.errors import StoreError
from moderation.service.submit.intake import Intake
from moderation.store.submit.bookmarks import bookmark_of, set_bookmark
from moderation.worker import connections
from tests.integrations.conftest import on
from tests.support.platforms import BAD, FINE
from tests.support.platforms.discord import THREAD
from tests.support.platforms.qq import ok
from tests.support.servers import eventually
from tests.support.stand_in import revisions, texts

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr(inbox, "RETRY_SECONDS", 0.05)
    monkeypatch.setattr(inbox, "OVERLAP", timedelta(seconds=1))
    monkeypatch.setattr(connections, "PROBE_SECONDS", 0.05)
    monkeypatch.setattr("moderation.integrations.discord._PAGE", 2)
    monkeypatch.setattr("moderation.integrations.qq._FIRST_PAGE", 2)
    monkeypatch.setattr("moderation.integrations.qq._PAGE", 2)
    hasty = partialmethod(discord.Client.__init__, guild_ready_timeout=0.05)
    monkeypatch.setattr(discord.Client, "__init__", hasty)


def ago(**time):
    return datetime.now(UTC) - timedelta(**time)


def bookmark(database):
    with database.reading() as db:
        return bookmark_of(db, "ours")


def stopped(database, at):
    with database.writing() as db:
        set_bookmark(db, "ours", at)


def beat(platform):
    """Discord's answer to a heartbeat. QQ is probed."""
    if platform.name == "discord":
        platform.send(None, {"op": 11})


@contextmanager
def database_down(monkeypatch):
    def refuse(*_):
        attempts.append(True)
        raise StoreError("the disk is full")

    attempts = []
    with monkeypatch.context() as broken:
        broken.setattr(Intake, "submit_each", refuse)
        yield attempts


@on("discord", "qq", "slack")
def test_what_was_written_while_the_service_was_down_is_read(platform, start, database):
    stopped(database, ago(minutes=10))
    platform.write("long before", ago(minutes=20))
    for number in range(4):
        platform.write(f"line {number}", ago(minutes=5 - number))
    platform.write(BAD, ago(minutes=1), admin=True)
    with start():
        eventually(lambda: bookmark(database) > ago(minutes=1))
    found = [(row.text, row.exempt) for row in revisions(database)]
    assert found == [*((f"line {number}", False) for number in range(4)), (BAD, True)]


@on("discord", "qq")
def test_what_waited_for_the_database_outlasts_a_restart(platform, start, database, monkeypatch):
    platform.write("before the connection was made", ago(minutes=1))
    with database_down(monkeypatch) as attempts, start() as client:
        eventually(lambda: bookmark(database))
        platform.send(client, platform.write(BAD, ago()))
        eventually(lambda: len(attempts) > 3)
        held_at = bookmark(database)
        beat(platform)
        eventually(lambda: len(attempts) > 7)
        assert bookmark(database) == held_at
    with start():
        eventually(lambda: texts(database))
    assert texts(database) == [BAD]


@on("discord", "qq")
def test_what_does_not_fit_in_memory_comes_from_the_history(platform, start, database, monkeypatch):
    monkeypatch.setattr(inbox, "_MOST_HELD", 1)
    with start() as client:
        eventually(lambda: bookmark(database))
        with database_down(monkeypatch):
            platform.send(client, platform.event(900, FINE))  # which no history has
            platform.send(client, platform.write(BAD, ago()))
        eventually(lambda: beat(platform) or len(texts(database)) == 2)
    assert set(texts(database)) == {FINE, BAD}


@on("qq")
def test_a_qq_event_that_never_came_is_found_though_the_history_fails(platform, start, database):
    stopped(database, ago(minutes=10))
    platform.write(FINE, ago(minutes=5))
    platform.server.once["/get_group_msg_history"] += [platform.limited, platform.forbidden]
    with start():
        eventually(lambda: texts(database) == [FINE])
        platform.write(BAD, ago())
        eventually(lambda: texts(database) == [FINE, BAD])


@on("discord")
def test_discords_history_gives_edits_nicknames_and_new_titles(platform, start, database):
    stopped(database, ago(minutes=10))
    platform.write(BAD, ago(minutes=30))
    platform.history[0]["edited_timestamp"] = ago(minutes=5).isoformat()
    thread = THREAD | {"id": str(discord.utils.time_snowflake(ago(minutes=5))), "name": "a title"}
    platform.server.answers["/threads/active"] = {"threads": [thread]}
    platform.server.answers["/members/7"] = {"roles": [], "nick": "Annie"}
    with start():
        eventually(lambda: bookmark(database) > ago(minutes=1))
    found = [(row.text, row.author_name) for row in revisions(database)]
    assert found == [(BAD, "Annie"), ("a title", None)]


@on("slack")
def test_what_slack_gave_up_sending_is_found_in_its_thread(platform, start, database, monkeypatch):
    platform.write(FINE, ago(hours=2))
    with start() as client:
        eventually(lambda: bookmark(database))
        reply = platform.write(BAD, ago())
        parent = platform.history[0] | {"latest_reply": reply["event"]["ts"]}
        thread = {"ok": True, "messages": [parent, platform.history.pop()]}
        platform.history[0], platform.server.answers["/conversations.replies"] = parent, thread
        limited = (*platform.limited[:2], {"Retry-After": "0.01"})
        platform.server.once["/conversations.history"].append(limited)
        with database_down(monkeypatch):
            assert platform.send(client, reply).status_code == 503
        assert eventually(lambda: texts(database)) == [BAD]


@on("slack")
def test_what_slack_never_sent_is_found_and_nothing_is_read_twice(
    platform, start, database, monkeypatch
):
    monkeypatch.setattr("moderation.integrations.slack._REVIEW_SECONDS", 0)
    snippet = {"mode": "snippet", "url_private": f"{platform.server.url}/snippet.txt"}
    with start() as client:
        eventually(lambda: bookmark(database))
        sent = platform.event(0, {"ts": str(ago(seconds=-30).timestamp()), "text": FINE})
        sent["event"]["files"] = [snippet | {"lines_more": 9}]
        platform.send(client, sent)
        platform.history.append(sent["event"])
        platform.write(BAD, ago())
        eventually(lambda: BAD in texts(database), 10)
        found_at = ago()
        eventually(lambda: bookmark(database) > found_at)
    assert len(platform.server.received("/snippet.txt")) == 1


@on("slack")
def test_an_edit_of_a_reply_is_found(platform, start, database):
    stopped(database, ago(minutes=10))
    platform.write(FINE, ago(hours=2))
    platform.write(BAD, ago(minutes=30))
    reply = platform.history.pop() | {"edited": {"ts": str(ago(minutes=5).timestamp())}}
    platform.history[0]["latest_reply"] = reply["ts"]
    platform.server.answers["/conversations.replies"] = {"ok": True, "messages": [reply]}
    with start():
        eventually(lambda: bookmark(database) > ago(minutes=1))
    assert texts(database) == [BAD]


@on("slack", "qq")
def test_a_history_that_is_refused_is_still_read_after_a_restart(platform, start, database):
    end = {"slack": "/conversations.history", "qq": "/get_group_msg_history"}[platform.name]
    stopped(database, ago(minutes=10))
    platform.write(BAD, ago(minutes=5))
    platform.server.once[end] += [platform.forbidden] * 10_000
    with start():
        platform.server.received(end, 2)
    platform.server.once.clear()
    with start():
        eventually(lambda: bookmark(database) > ago(minutes=1))
    assert texts(database) == [BAD]


@on("qq")
def test_a_history_that_takes_longer_than_a_probe_moves_the_bookmark(platform, start, database):
    async def slowly(request):
        await asyncio.sleep(0.3)
        return await platform.messages(request)

    stopped(database, ago(minutes=10))
    platform.write(FINE, ago(minutes=20))
    platform.server.answers["/get_group_msg_history"] = slowly
    with start():
        assert eventually(lambda: bookmark(database) > ago(minutes=1), 10)


@on("qq")
def test_a_page_of_notices_hides_no_message(platform, start, database, monkeypatch):
    """NapCat counts them, and then leaves them out."""
    monkeypatch.setattr("moderation.integrations.qq._PAGE", 5)
    stopped(database, ago(minutes=10))
    platform.write(BAD, ago(minutes=5))

    async def after_three_notices(request):
        return ok({"messages": platform.history * ((await request.json())["count"] > 3)})

    platform.server.answers["/get_group_msg_history"] = after_three_notices
    with start():
        eventually(lambda: bookmark(database) > ago(minutes=1))
    assert texts(database) == [BAD]


@on("discord")
@pytest.mark.parametrize("kind", ["public", "private"])
def test_a_thread_that_was_archived_meanwhile_is_read(platform, start, database, kind):
    def page(number, archived, has_more=True):
        thread = THREAD | {"id": number, "last_message_id": platform.history[0]["id"]}
        thread["thread_metadata"] = {"archive_timestamp": archived.isoformat()}
        return {"threads": [thread], "has_more": has_more}

    stopped(database, ago(minutes=10))
    platform.write(BAD, ago(minutes=5))
    pages = [page("23", ago(minutes=1)), page("21", ago(minutes=2)), page("24", ago(days=1))]
    platform.server.once[f"/archived/{kind}"] += pages
    platform.server.answers["GET /channels/20/messages"] = []
    platform.server.answers["GET /channels/21/messages"] = platform.messages
    with start():
        eventually(lambda: bookmark(database) > ago(minutes=1))
    assert texts(database) == [BAD]
    asked = [
        call.body.get("before") for call in platform.server.received(f"/20/threads/archived/{kind}")
    ]
    ends = [each["threads"][0]["thread_metadata"]["archive_timestamp"] for each in pages]
    assert asked == [None, *ends[:2]]


@on("slack")
def test_a_channel_that_is_refused_holds_up_no_other(platform, start, database):
    async def all_but_one(request):
        is_refused = request.query["channel"] == "C0"
        return platform.forbidden if is_refused else await platform.messages(request)

    stopped(database, at := ago(minutes=10))
    platform.write(BAD, ago(minutes=5))
    platform.server.answers["/users.conversations"]["channels"].insert(0, {"id": "C0"})
    platform.server.answers["/conversations.history"] = all_but_one
    with start():
        platform.server.received("/conversations.history", 3)
    assert (texts(database), bookmark(database)) == ([BAD], at)


@on("qq")
def test_an_upload_that_came_as_a_notice_is_no_second_post_in_the_history(
    platform, start, database
):
    platform.write([{"type": "file", "data": {"file": "a.zip", "file_id": "f"}}], ago(seconds=5))
    notice = {"post_type": "notice", "notice_type": "group_upload"}
    notice |= {"time": int(ago().timestamp()), "file": {"id": "f", "name": "a.zip"}}
    history, platform.history = platform.history, []
    with start() as client:
        platform.send(client, platform.event(0, notice))
    platform.history = history
    platform.write(FINE, ago())
    stopped(database, ago(minutes=1))
    with start():
        eventually(lambda: FINE in texts(database))
    assert texts(database) == ["a.zip", FINE]
