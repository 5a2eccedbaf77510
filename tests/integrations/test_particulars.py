"""What holds for one platform only."""

import json

import pytest

from moderation.service.erase import erase_author
from moderation.store import schema
from moderation.worker import connections
from moderation.worker.doctor import examine_connection
from tests.integrations.conftest import on
from tests.integrations.test_contract import strike_out
from tests.support import acts
from tests.support.platforms import BAD, FINE, discord, matrix, qq, telegram
from tests.support.platforms.acts import decide, verdict
from tests.support.servers import eventually
from tests.support.stand_in import deliveries, revisions, texts
from tests.support.tunnel import tunnel

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def statuses(database):
    with database.reading() as db:
        return [row.status for row in db.execute(schema.cases.select())]


@on("telegram")
def test_telegram_polls_without_a_secret_and_then_has_no_webhook(platform, start, database):
    unknown = platform.event(9, "new kind")
    unknown["message"]["forward_origin"] = {"type": "not yet invented"}
    platform.waiting += [unknown, platform.broken(), platform.event(1, BAD)]
    with start(secret=None) as client:
        deliveries(database, "remove", "done")
        assert platform.send(client, platform.event(2, BAD), "").status_code == 404
    first, *_, last = platform.server.received("/getUpdates")
    assert json.loads(first.body["allowed_updates"]) == ["message", "edited_message"]
    assert int(last.body["offset"]) == platform.waiting[-1]["update_id"] + 1
    assert texts(database) == ["new kind", BAD]


@on("telegram")
@pytest.mark.parametrize(
    ("member", "status", "count"),
    [
        ({"status": "kicked", "user": telegram.ANN, "until_date": 0}, "dropped", 3),
        (telegram.restricted(0, can_send_messages=True), "failed", 1),
    ],
)
def test_a_telegram_ban_or_partial_restriction_stays(
    platform, start, database, member, status, count
):
    platform.member = member
    with start() as client:
        strike_out(platform, client, database)
        deliveries(database, "mute", status, count)
    assert platform.until is None


@on("telegram")
def test_a_restriction_that_withholds_nothing_does_not_prevent_a_mute(platform, start, database):
    platform.member = telegram.restricted(0, **telegram.EVERYONES)
    with start() as client:
        strike_out(platform, client, database)
        deliveries(database, "mute", "done")
    assert platform.until


@on("telegram")
def test_a_group_that_has_become_a_supergroup_is_still_judged(platform, start, database):
    moved = {"ok": False, "error_code": 400, "description": "upgraded"}
    moved["parameters"] = {"migrate_to_chat_id": telegram.CHAT["id"]}
    platform.server.once[platform.remove] += [(400, moved)] * 2
    advice = " ".join(examine_connection("ours", platform.settings(groups=[-5])))
    assert f"list {telegram.CHAT['id']}" in advice
    strangers = {"text": FINE, "chat": telegram.CHAT | {"id": -(2**41)}}
    with start(groups=[-5]) as client:
        platform.send(client, platform.event(2, strangers))
        platform.send(client, platform.event(1, BAD))
        deliveries(database, "remove", "done")
    assert texts(database) == [BAD]


@on("telegram")
def test_a_supergroup_is_not_taken_for_a_strangers_while_telegram_is_slow(
    platform, start, database
):
    moved = {"ok": False, "error_code": 400, "description": "upgraded"}
    moved["parameters"] = {"migrate_to_chat_id": telegram.CHAT["id"]}
    platform.server.answers[platform.remove] = platform.limited
    with start(groups=[-5], enforce=False) as client:
        assert not platform.send(client, platform.event(1, BAD)).is_success
        platform.server.answers[platform.remove] = (400, moved)
        platform.send(client, platform.event(1, BAD))
    assert texts(database) == [BAD]


@on("telegram")
def test_a_group_is_followed_when_it_says_that_it_has_moved(platform, start, database):
    with start(groups=[-5], enforce=False) as client:
        platform.send(client, platform.event(1, {"migrate_from_chat_id": -6}))
        platform.send(client, platform.event(2, FINE))
        platform.send(client, platform.event(3, {"migrate_from_chat_id": -5}))
        platform.send(client, platform.event(4, BAD))
    assert texts(database) == [BAD]


@on("telegram")
def test_an_anonymous_admin_is_exempt_and_a_shared_checklist_is_nobodys(platform, start, database):
    tasks = {"title": "list", "tasks": [{"id": 1, "text": BAD}], "others_can_add_tasks": True}
    with start() as client:
        platform.send(client, platform.event(1, {"text": BAD, "sender_chat": telegram.CHAT}))
        platform.send(client, platform.event(2, {"checklist": tasks}, edit=5))
        assert eventually(lambda: verdict(database, 0)).action == "allow"
    assert revisions(database)[1].author is None


@on("telegram")
def test_the_groups_linked_channel_is_exempt_and_no_other(platform, start, database):
    with start() as client:
        for number in (3, 4):
            channel = {"id": -number, "type": "channel", "title": "a channel"}
            platform.send(client, platform.event(number, {"text": FINE, "sender_chat": channel}))
    assert [row.exempt for row in revisions(database)] == [False, True]


@on("telegram")
@pytest.mark.parametrize("error", [None, "TOPIC_NOT_MODIFIED", "TOPIC_ID_INVALID"])
def test_a_topics_bad_title_is_replaced(platform, start, database, error):
    if error:
        refusal = {"ok": False, "error_code": 400, "description": f"Bad Request: {error}"}
        platform.server.answers["/editForumTopic"] = (400, refusal)
    title, topic = {"name": BAD, "icon_color": 1}, {"message_thread_id": 5}
    with start() as client:
        platform.send(client, platform.event(5, topic | {"forum_topic_created": title}))
        platform.send(client, platform.event(6, topic | {"forum_topic_edited": title}))
        platform.send(client, platform.event(7, topic | {"text": BAD}))
        deliveries(database, "remove", "done", 3)
    deleted = [call.body["message_id"] for call in platform.server.received(platform.remove)]
    assert sorted(deleted) == ["6", "7"]
    renamed = {
        "chat_id": str(telegram.CHAT["id"]),
        "message_thread_id": "5",
        "name": "Title removed",
    }
    assert [call.body for call in platform.server.received("/editForumTopic")] == [renamed] * 2


@on("telegram")
@pytest.mark.parametrize("is_forum", [True, False])
def test_the_doctor_asks_for_the_right_to_topics_where_there_are_any(platform, is_forum):
    platform.server.answers["/getChat"] = telegram.ok({"is_forum": is_forum})
    advice = " ".join(examine_connection("ours", platform.settings()))
    assert ("manage topics" in advice) == is_forum


@on("telegram", "discord")
def test_all_goes_through_a_proxy(platform, start, database):
    with tunnel(platform.server) as proxy, start(proxy=proxy.url) as client:
        platform.send(client, platform.event(1, BAD))
        deliveries(database, "remove", "done")
    assert platform.remove.encode() in proxy.sent
    assert (b"/gateway" in proxy.sent) == (platform.name == "discord")


@on("slack")
def test_slack_gets_its_challenge_back(platform, start):
    with start() as client:
        answer = platform.send(client, {"type": "url_verification", "challenge": "abc"})
    assert answer.json() == {"challenge": "abc"}


@on("discord")
def test_a_missing_discord_intent_is_named_and_not_retried(platform, start, caplog):
    platform.close_with = 4014
    with start():
        eventually(lambda: "Message Content Intent" in caplog.text)
    assert len(platform.server.received("/gateway")) == 1


@on("discord")
def test_discord_is_tried_again_when_its_very_first_answer_is_503(
    platform, start, database, monkeypatch
):
    monkeypatch.setattr(connections, "_LONGEST_WAIT", 0.1)
    monkeypatch.setattr("discord.backoff.ExponentialBackoff.delay", lambda _: 0.1)
    platform.server.once["/gateway"].append((503, {}))
    with start() as client:
        platform.send(client, platform.event(1, BAD))
        deliveries(database, "remove", "done")


@on("discord")
def test_a_thread_is_under_its_channel_and_a_bad_title_is_replaced(platform, start, database):
    created = {"archived": False, "auto_archive_duration": 60, "archive_timestamp": "2026-01-01"}
    thread = discord.THREAD | {"name": BAD, "newly_created": True, "thread_metadata": created}
    thread |= {"message_count": 0, "member_count": 1}
    with start() as client:
        platform.send(client, platform.event(2, {"content": FINE, "channel_id": "21"}))
        platform.send(client, {"op": 0, "s": 2, "t": "THREAD_CREATE", "d": thread})
        [renamed] = platform.server.received("PATCH /channels/21")
    assert renamed.body == {"name": "Title removed"}
    assert [(row.channel, row.author) for row in revisions(database)] == [("20", "7")] * 2


@on("discord")
@pytest.mark.parametrize(
    ("kind", "left"), [(0, {"message": "removed"}), (4, {"name": "Title removed"})]
)
def test_an_archived_thread_is_opened_for_a_removal_and_closed_again(
    platform, start, database, kind, left
):
    thread, refusal = {"archived": True}, (400, {"code": 50083, "message": "Thread is archived"})

    async def change(request):
        asked = await request.json() if request.method == "PATCH" else {"message": "removed"}
        if thread["archived"] and asked.get("archived", True):
            return refusal
        thread.update(asked)
        return {}

    answers = {"PATCH /channels/21": change, "/channels/21/messages/1": change}
    platform.server.answers = answers | platform.server.answers
    with start() as client:
        platform.send(client, platform.event(1, {"content": BAD, "type": kind, "channel_id": "21"}))
        deliveries(database, "remove", "done")
    assert thread == {"archived": True, **left}


@on("discord")
def test_a_limit_on_renaming_a_thread_holds_up_no_other_removal(platform, start, database):
    status, limit, headers = platform.limited
    limited = {"PATCH /channels/21": (status, limit | {"retry_after": 582}, headers)}
    platform.server.answers = limited | platform.server.answers
    with start() as client:
        platform.send(client, platform.event(2, {"content": BAD, "type": 4, "channel_id": "21"}))
        platform.server.received("PATCH /channels/21")
        platform.send(client, platform.event(1, BAD))
        deliveries(database, "remove", "done")
    [renaming] = deliveries(database, "remove", "pending")
    assert (renaming.due_at - renaming.ordered_at).total_seconds() >= 582


@on("discord")
@pytest.mark.parametrize(
    ("member", "names"), [({"roles": [], "nick": "Annie"}, ["Annie"]), ((404, {}), [])]
)
def test_a_commands_caller_has_their_nickname_or_no_name(platform, start, database, member, names):
    platform.server.answers["/members/7"] = member
    app = {"author": discord.user(9, bot=True), "interaction_metadata": {"user": discord.user(7)}}
    with start() as client:
        platform.send(client, platform.event(1, app | {"content": FINE}))
        eventually(lambda: texts(database))
    assert [row.text for row in revisions(database, names=True)] == names


@on("discord")
def test_a_command_does_not_bring_an_old_nickname_back(platform, start, database):
    app = {"author": discord.user(9, bot=True), "interaction_metadata": {"user": discord.user(7)}}
    with start() as client:
        for first, nick in ((1, "Annie"), (3, BAD)):
            member = platform.server.answers["/members/7"] = {"roles": [], "nick": nick}
            for number, fields in enumerate(({"member": member}, app), start=first):
                at = {"timestamp": f"1970-01-01T00:00:0{number}+00:00"}
                platform.send(client, platform.event(number, fields | at | {"content": FINE}))
                eventually(lambda number=number: len(texts(database)) == number)
    assert [row.text for row in revisions(database, names=True)] == ["Annie", BAD]


@on("qq")
@pytest.mark.parametrize("settings", ["sqlite", "postgresql"], indirect=True)
def test_a_bad_name_gets_its_case_back_until_a_moderator_decides(platform, start, database):
    def write(group, name):
        sent = {"message": FINE, "group_id": group, "sender": {"card": name, "role": "member"}}
        number = len(texts(database)) + 1
        platform.send(client, platform.event(number, sent | {"time": number}))
        eventually(lambda: len(texts(database)) == number)
        eventually(lambda: revisions(database, names=True)[-1].status == "judged")
        return statuses(database)

    with start(groups=[5, 6]) as client:
        write(5, BAD)
        write(6, "Ann")
        assert write(5, BAD) == write(6, "Ann") == write(5, BAD) == ["open"]
        name = revisions(database, names=True)[0].post_id
        acts.decide(acts.reviewer(database, "mo", undo_seconds=0), database, name, "approve")
        write(6, "Annie")
        write(5, BAD)
    assert [row.text for row in revisions(database, names=True)] == [BAD, "Ann", BAD, "Annie"]


@on("discord")
def test_the_doctor_knows_discords_rule_on_two_factors(platform):
    assert "two-factor" in " ".join(examine_connection("ours", platform.settings()))


@on("discourse")
def test_discourse_unhides_what_we_hid_and_nothing_else(platform, start, database):
    platform.hidden[2] = "a moderator"
    with start() as client:
        assert platform.send(client, {"ping": "OK"}, kind="ping").is_success
        for number in (1, 2):
            platform.send(client, platform.event(number, BAD))
        deliveries(database, "remove", "done", 2)
        assert platform.hidden == {1: "us", 2: "a moderator"}
        for place in (0, 1):
            decide(database, place, "approve")
        deliveries(database, "remove", "undone", 2)
        assert platform.hidden == {2: "a moderator"}
        decide(database, 0, "remove")
        eventually(lambda: platform.hidden[1], 20)


@on("discourse")
@pytest.mark.parametrize(
    ("source", "name", "words"),
    [
        ({"raw": "sorry", "username": "bob"}, "bob", BAD),
        ({"raw": BAD, "username": "bob", "hidden": True}, "bob", BAD),
        ((429, {}), "bob", BAD),
        ({"raw": FINE, "username": "bob"}, BAD, FINE),
        ({}, "bob", f'{BAD}\n[quote="bob, post:1, topic:4"]What Bob wrote[/quote][quote]a[/quote]'),
        ({}, "bob", f'{BAD}\n[quote="eve, post:3, topic:4"]{FINE}[/quote]'),
    ],
)
def test_a_quote_that_cannot_be_confirmed_is_judged_and_counts_against_nobody(
    platform, start, database, source, name, words
):
    platform.server.answers["/posts/by_number/4/2.json"] = source
    raw = f'[quote="{name}, post:2, topic:4"]\n{words}\n[/quote]\nstop it'
    with start() as client:
        platform.send(client, platform.event(1, raw))
        deliveries(database, "remove", "done")
    [post] = revisions(database)
    assert (BAD in post.text, post.text.endswith("stop it"), post.author) == (True, True, None)
    assert acts.count(database, schema.strikes) == 0


@on("discourse")
def test_a_quote_of_a_personal_message_is_judged(platform, start, database):
    platform.server.answers["/t/9.json"] = {"archetype": "private_message"}
    platform.server.answers["/posts/by_number/9/1.json"] = {"raw": BAD, "username": "ann"}
    with start() as client:
        platform.send(client, platform.event(1, f'[quote="ann, post:1, topic:9"]{BAD}[/quote] hi'))
        deliveries(database, "remove", "done")


@on("discourse")
@pytest.mark.parametrize(
    ("editor", "wiki", "exempt"),
    [
        ({"user": {"moderator": True}}, True, True),
        ({"user": {"moderator": False}}, False, False),
        ((429, {}), False, True),
        ((429, {}), True, False),
    ],
)
def test_a_staff_post_stays_exempt_if_staff_edit_it(
    platform, start, database, editor, wiki, exempt
):
    platform.server.answers["/u/bob.json"] = editor
    with start() as client:
        edited = {"raw": FINE, "version": 3, "wiki": wiki}
        platform.send(client, platform.event(1, edited, edit=10, admin=True))
    assert [row.exempt for row in revisions(database)] == [exempt]


@on("discourse", "mastodon")
def test_private_messages_are_judged_on_request(platform, start, database):
    private = {"raw": FINE, "topic_archetype": "private_message"}
    with start(private_messages=True) as client:
        platform.send(
            client, platform.event(1, private | {"content": FINE, "visibility": "direct"})
        )
    assert texts(database) == [FINE]


@on("mastodon")
def test_a_mastodon_reports_posts_are_judged_and_its_addresses_not_kept(
    platform, start, database, home
):
    reporter = {"email": "reporter@a.example", "ip": "192.0.2.7"}
    report = {"account": reporter, "statuses": [platform.event(5, BAD)["object"]]}
    with start() as client:
        for _ in range(2):  # our own report comes back to us too
            platform.send(client, {"event": "report.created", "object": report})
            deliveries(database, "remove", "done")
    [filed] = platform.server.received(platform.remove)
    assert (filed.body["account_id"], filed.body["status_ids"]) == ("7", ["5"])
    assert BAD not in filed.body["comment"]
    kept = b"".join(path.read_bytes() for path in home.glob("moderation.db*"))
    assert [each.encode() in kept for each in (BAD, *reporter.values())] == [True, False, False]


@on("matrix")
def test_redacting_an_edit_brings_the_earlier_text_and_its_case_back(platform, start, database):
    rude = "holy shit, what a goal"
    first, *edits = (platform.event(1, *each) for each in ((rude, 0), (FINE, 10), ("hello", 20)))
    with start() as client:
        platform.send(client, first)
        eventually(lambda: statuses(database) == ["open"])
        platform.send(client, *edits)
        eventually(lambda: statuses(database) == ["superseded"])
        for number, left in ((20, {"m.replace": edits[0]}), (10, {})):
            platform.server.answers["/event/$1"] = first | {"unsigned": {"m.relations": left}}
            redaction = platform.event(2, {"type": "m.room.redaction", "redacts": f"$1-{number}"})
            platform.send(client, redaction | {"origin_server_ts": 10**12})
        eventually(lambda: statuses(database) == ["open"])
        platform.send(client, platform.event(1, "bye", 30))
    assert texts(database) == [rude, FINE, "hello", FINE, rude, "bye"]


@on("matrix")
def test_a_matrix_transaction_may_be_as_large_as_its_events(platform, start, database):
    many = [platform.event(n, {"body": FINE, "junk": [0] * 26_000}) for n in (2, 3)]
    with start() as client:
        answer = platform.send(client, *many, platform.broken(), platform.event(1, BAD))
        assert answer.status_code == 200
    assert texts(database) == [FINE, FINE, BAD]


@on("matrix")
@pytest.mark.parametrize(
    ("changed", "options", "status"),
    [
        ({}, {}, 403),
        ({}, {"enforce": False}, 200),
        ({"room_id": "!private:test"}, {}, 200),
        ({"sender": "@bob:test"}, {}, 200),
        ({"sender": "@ann:elsewhere"}, {}, 200),
        ({"type": "m.room.member"}, {}, 200),
        ({"room_id": None, "sender": None}, {}, 200),
    ],
)
def test_only_what_is_refused_before_delivery_is_stored(
    platform, start, database, changed, options, status
):
    sent = {"event": platform.event(1, BAD) | changed}
    with start(**options) as client:
        answer = client.post("/hooks/ours/check_event_for_spam", json=sent, headers=matrix.bearer())
    assert (answer.status_code, texts(database)) == (status, [BAD] if status == 403 else [])
    assert answer.json().get("errcode") == ("M_FORBIDDEN" if status == 403 else None)


@on("matrix")
def test_no_refusal_of_our_own_is_json_which_synapse_would_hold_against_the_message(
    platform, start
):
    path = "/hooks/{}/check_event_for_spam"
    with start() as client:
        answers = [
            client.post(path.format("ours"), json={}, headers=matrix.bearer("wrong")),
            client.post(path.format("mistyped"), json={}, headers=matrix.bearer()),
            client.post(path.format("ours"), content=bytes(33 << 20), headers=matrix.bearer()),
        ]
        ping = client.post("/hooks/ours/ping", json={"id": "a"}, headers=matrix.bearer())
    assert ping.json() == {"id": "a", "status": "ok"}
    for answer, status in zip(answers, (403, 404, 413), strict=True):
        assert answer.status_code == status
        with pytest.raises(json.JSONDecodeError):
            answer.json()


@on("slack")
@pytest.mark.parametrize("mark", [{"is_app_unfurl": True}, {"app_unfurl_url": "https://a.example"}])
def test_an_apps_preview_of_a_link_is_not_the_posters_edit(platform, start, database, mark):
    picture = {"type": "image", "image_url": "https://a.example/b.png", "alt_text": BAD}
    previews = [mark | {"text": BAD}, mark | {"blocks": [picture]}]
    with start() as client:
        platform.send(client, platform.event(1, FINE))
        platform.send(client, platform.event(1, {"text": FINE, "attachments": previews}, edit=5))
    assert texts(database) == [FINE]


@on("mastodon")
def test_a_post_that_a_report_cannot_cite_is_named_in_its_comment(platform, start, database):
    platform.server.once[platform.remove].append((404, {"error": "Record not found"}))
    with start() as client:
        platform.send(client, platform.event(5, BAD))
        deliveries(database, "remove", "done")
    _, filed = platform.server.received(platform.remove)
    assert "status_ids" not in filed.body
    assert filed.body["comment"].endswith("the post 5.")


@on("qq")
def test_a_removal_is_tried_again_while_the_qq_account_is_signed_out(platform, start, database):
    platform.server.once[platform.remove].append(platform.forbidden)
    platform.server.answers["/get_status"] = qq.ok({"online": False})
    with start() as client:
        platform.send(client, platform.event(1, BAD))
        [removal] = deliveries(database, "remove", "done")
    assert removal.attempts == 2


@on("discourse")
def test_erasing_an_author_takes_their_posts_that_count_against_nobody(platform, start, database):
    with start() as client:
        platform.send(client, platform.event(1, FINE))
        platform.send(client, platform.event(1, {"raw": "edited by Bob", "version": 3}, 10))
        platform.send(client, platform.event(2, {"raw": "never hers alone", "version": 3}))
        platform.send(client, platform.event(3, {"raw": "not hers", "version": 3, "user_id": 77}))
    assert erase_author(database, platform.ann, ("other",)).elsewhere == {"ours": 4}
    erase_author(database, platform.ann, None)
    assert texts(database) == ["", "", "", "not hers"]


@on("discourse")
def test_a_post_that_an_idle_edit_unhides_is_hidden_again(platform, start, database):
    with start() as client:
        for edit, raw in ((0, BAD), (10, f"{BAD} ")):
            platform.hidden.clear()
            for _ in range(2):
                platform.send(client, platform.event(1, raw, edit))
                [removal] = deliveries(database, "remove", "done")
            assert platform.hidden == {1: "us"}
    assert (removal.round, texts(database)) == (2, [BAD])


@on("qq")
@pytest.mark.parametrize(("arrives", "outcome"), [(True, "approve"), (False, "remove")])
def test_a_mute_whose_answer_is_lost_follows_the_decision(
    platform, start, database, arrives, outcome
):
    async def lost(request):
        if arrives:
            await platform.ban(request)
        return 502, {}

    platform.server.once[platform.mute].append(lost)
    with start() as client:
        strike_out(platform, client, database)
        platform.server.received(platform.mute)
        decide(database, 2, outcome)
        deliveries(database, "mute", "done")
    assert (platform.until is None) == (outcome == "approve")


@on("qq")
def test_a_third_strike_for_a_display_name_brings_a_mute(platform, start, database):
    with start() as client:
        for number in (1, 2):
            platform.send(client, platform.event(number, BAD))
        sender = {"card": BAD, "role": "member"}
        platform.send(client, platform.event(3, {"message": FINE, "sender": sender, "time": 2}))
        eventually(lambda: revisions(database, names=True)[-1].status == "judged")
        deliveries(database, "remove", "done", 2)
        name = revisions(database, names=True)[-1].post_id
        review = acts.reviewer(database, "mo", undo_seconds=0)
        acts.decide(review, database, name, "remove")
        eventually(lambda: platform.until)
        acts.decide(review, database, name, "approve")
        eventually(lambda: platform.until is None)
    assert len(platform.server.received(platform.remove)) == 2
