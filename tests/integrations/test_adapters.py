"""Each adapter, through its SDK where it has one, against a stand-in for its platform."""

import asyncio
import hmac
import json
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import count

import discord
import pytest
import yarl
from aiogram.types import Update
from aiohttp import web
from slack_sdk.models.blocks import Block
from slack_sdk.signature import SignatureVerifier

from moderation.domain.policy import Policy
from moderation.domain.review.cases import Choice, Outcome
from moderation.service.review.actions import Review
from moderation.settings import Settings
from moderation.store import schema
from moderation.worker.doctor import examine_connection
from tests.support import acts
from tests.support.servers import eventually, new_database
from tests.support.stand_in import HANG, connected_as, deliveries, serving, stand_in, texts

# The SDKs use what Python has deprecated.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
SECRET = "a secret of some length"
BAD, FINE = "pineapple pizza", "see you at lunch"
UPDATES = count(1)


@dataclass(kw_only=True)
class Telegram:
    """Each of these classes speaks as its platform does."""

    remove, mute, notify = "/deleteMessage", "/restrictChatMember", "/sendMessage"
    edits = True
    limited = (
        429,
        {"ok": False, "error_code": 429, "description": "slow", "parameters": {"retry_after": 1}},
    )
    forbidden = (400, {"ok": False, "error_code": 400, "description": "not enough rights"})
    waiting: list = field(default_factory=list)

    def answers(self):
        me, chat = {"id": 1, "is_bot": True, "first_name": "b"}, {"id": -9, "type": "group"}
        results = {
            **dict.fromkeys((self.remove, self.mute, "/setWebhook", "/deleteWebhook"), True),
            self.notify: {"message_id": 1, "date": 1, "chat": chat},
            "/getMe": me,
            "/getChatMember": {"status": "member", "user": me},
        }
        return {end: {"ok": True, "result": r} for end, r in results.items()} | {
            "/getUpdates": self.poll
        }

    def options(self, server):
        return {"token": "1:a", "server": server.url, "groups": [-(2**40)], "secret": SECRET}

    def event(self, number, fields, edit=0):
        sent = {
            "message_id": number,
            "date": 1,
            "chat": {"id": -(2**40), "type": "supergroup"},
            "from": {"id": 7, "is_bot": False, "first_name": "Ann"},
            **({"text": fields} if isinstance(fields, str) else fields),
            **({"edit_date": edit} if edit else {}),
        }
        update = {"update_id": next(UPDATES), "edited_message" if edit else "message": sent}
        Update.model_validate(update)
        return update

    def send(self, client, event, secret=SECRET):
        return client.post(
            "/hooks/ours", json=event, headers={"X-Telegram-Bot-Api-Secret-Token": secret}
        )

    async def poll(self, request):
        await asyncio.sleep(0.05)
        offset = int((await request.post()).get("offset", 0))
        return {
            "ok": True,
            "result": [each for each in self.waiting if each["update_id"] >= offset],
        }

    def lifts(self, call):
        return json.loads(call.body["permissions"])["can_send_messages"]

    def hiding_places(self):
        origin = {"type": "hidden_user", "date": 1, "sender_user_name": "x"}
        quote = {"quote": {"text": "quoted", "position": 0}}
        link = {"type": "text_link", "offset": 0, "length": 1, "url": "https://a.example"}
        rich = [{"type": "paragraph", "text": ["pine", {"type": "bold", "text": "apple"}]}]
        answered = self.event(1, "answered")["message"]
        return [
            ({"caption": "caption", "caption_entities": [link]}, "caption\nhttps://a.example"),
            ({"text": "forwarded", "forward_origin": origin}, "forwarded"),
            ({"text": "see", "external_reply": {"origin": origin}, **quote}, "see\nquoted"),
            ({"text": "stop it", "reply_to_message": answered, **quote}, "stop it"),
            ({"checklist": {"title": "list", "tasks": [{"id": 1, "text": "task"}]}}, "list\ntask"),
            ({"rich_message": {"blocks": rich}}, "pineapple"),
            ({"text": "the group's own channel", "is_automatic_forward": True}, None),
            ({"text": "a stranger's group", "chat": {"id": -5, "type": "group"}}, None),
        ]


class Slack:
    remove, mute, notify = "/chat.delete", None, "/chat.postMessage"
    edits = True
    limited = (429, {"ok": False, "error": "ratelimited"}, {"Retry-After": "1"})
    forbidden = (200, {"ok": False, "error": "cant_delete_message"})

    def answers(self):
        scopes = (200, {"ok": True}, {"x-oauth-scopes": "chat:write"})
        return {self.remove: {"ok": True}, self.notify: {"ok": True}, "/auth.test": scopes}

    def options(self, server):
        return {
            "secret": SECRET,
            "token": "xoxb-1",
            "admin_token": "xoxp-1",
            "server": server.url + "/",
        }

    def event(self, number, fields, edit=0):
        sent = {"type": "message", "user": "U7", "ts": f"{number}.0"}
        sent |= {"text": fields} if isinstance(fields, str) else fields
        for block in Block.parse_all(sent.get("blocks")):
            block.validate_json()
        if edit:
            edited = sent | {"edited": {"user": "U7", "ts": f"{edit}.0"}}
            sent = {
                "type": "message",
                "subtype": "message_changed",
                "ts": "99.0",
                "message": edited,
            }
        return {"type": "event_callback", "api_app_id": "A1", "event": sent | {"channel": "C1"}}

    def send(self, client, event, secret=SECRET):
        body, now = json.dumps(event), str(int(time.time()))
        signature = SignatureVerifier(secret).generate_signature(timestamp=now, body=body)
        headers = {"X-Slack-Request-Timestamp": now, "X-Slack-Signature": signature}
        return client.post("/hooks/ours", content=body, headers=headers)

    def hiding_places(self):
        section = {"type": "section", "text": {"type": "mrkdwn", "text": "block"}}
        return [
            ("<@U1> a &amp; <https://a.example|b>", "a & b https://a.example"),
            ({"text": "see", "attachments": [{"is_share": True, "text": "shared"}]}, "see\nshared"),
            (
                {"subtype": "file_share", "text": "caption", "files": [{"title": "name"}]},
                "caption\nname",
            ),
            ({"subtype": "bot_message", "bot_id": "B2", "blocks": [section]}, "block"),
            ({"text": "our own", "app_id": "A1"}, None),
            ({"text": "has joined", "subtype": "channel_join"}, None),
        ]


class Qq:
    remove, mute, notify = "/delete_msg", "/set_group_ban", "/send_group_msg"
    edits = False
    limited = (429, {}, {"Retry-After": "1"})
    forbidden = (200, {"status": "failed", "retcode": 102})

    def answers(self):
        data = {
            **dict.fromkeys((self.remove, self.mute, self.notify)),
            "/get_forward_msg": {"message": [{"type": "node", "data": {"content": "转发的"}}]},
            "/get_login_info": {"user_id": 1},
            "/get_group_member_info": {"role": "member"},
        }
        return {end: {"status": "ok", "retcode": 0, "data": each} for end, each in data.items()}

    def options(self, server):
        return {"secret": SECRET, "server": server.url, "groups": [5]}

    def event(self, number, fields, edit=0):
        sent = {"post_type": "message", "message_type": "group", "time": 1, "self_id": 1}
        sent |= {"message_id": number, "group_id": 5, "user_id": 7}
        return sent | (fields if isinstance(fields, dict) else {"message": fields})

    def send(self, client, event, secret=SECRET):
        body = json.dumps(event).encode()
        signature = f"sha1={hmac.new(secret.encode(), body, 'sha1').hexdigest()}"
        answer = client.post("/hooks/ours", content=body, headers={"X-Signature": signature})
        assert answer.status_code != 200  # JSON would be taken for a command
        return answer

    def lifts(self, call):
        return call.body["duration"] == 0

    def hiding_places(self):
        card = {"type": "json", "data": {"data": json.dumps({"meta": {"news": {"desc": "卡片"}}})}}
        return [
            ("[CQ:at,qq=3]菠[CQ:face,id=1]萝&#91;1&#93;", "菠萝[1]"),
            ("看图[CQ:image,file=a.jpg]", "看图"),
            ([{"type": "forward", "data": {"id": "f"}}], "转发的"),
            ([card], "卡片"),
            ({"message": "our own", "user_id": 1}, None),
        ]


@dataclass(kw_only=True)
class Discord:
    remove, mute, notify = "/messages/1", "/members/7", "/channels/-9/messages"
    edits = True
    limited = (429, {"retry_after": 1, "global": False}, {"Via": "1.1 google"})
    forbidden = (403, {"code": 50013, "message": "Missing Permissions"})
    close_with: int | None = None
    socket: object = None

    def user(self, number):
        return {"id": str(number), "username": "u", "discriminator": "0", "avatar": None}

    def answers(self):
        application = {"id": "1", "name": "b", "description": "", "icon": None, "verify_key": ""}
        application |= {"bot_public": False, "bot_require_code_grant": False, "owner": self.user(2)}
        return {
            "/users/@me": self.user(1),
            "/applications/@me": application,
            "/@me/guilds": [{"id": "10", "permissions": "0"}],
            "/gateway": self.gateway,
            self.notify: self.event(5, "notice")["d"],
            self.mute: {},
            **{f"/messages/{number}": {} for number in range(1, 5)},
        }

    def options(self, server):
        self.server = server
        return {"token": "t", "servers": [10]}

    async def gateway(self, request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"op": 10, "d": {"heartbeat_interval": 40_000}})
        async for frame in socket:
            if frame.json()["op"] == 2 and self.close_with:
                await socket.close(code=self.close_with)
            elif frame.json()["op"] == 2:
                self.socket = socket
        return socket

    def event(self, number, fields, edit=0):
        """The SDK parses each into its own `Message`, and hangs up on one that does not fit."""
        sent = {"id": str(number), "type": 0, "guild_id": "10", "channel_id": "20", "content": ""}
        sent |= {"author": self.user(7), "embeds": [], "attachments": [], "mentions": []}
        sent |= {"timestamp": "2026-01-01T00:00:00+00:00"}
        sent |= {
            "edited_timestamp": datetime.fromtimestamp(edit, UTC).isoformat() if edit else None
        }
        sent |= {"content": fields} if isinstance(fields, str) else fields
        return {"op": 0, "s": 1, "t": "MESSAGE_UPDATE" if edit else "MESSAGE_CREATE", "d": sent}

    def send(self, client, event):
        self.server.run(eventually(lambda: self.socket).send_json(event))
        time.sleep(0.1)  # the gateway takes no answer

    def lifts(self, call):
        return call.body["communication_disabled_until"] is None

    def hiding_places(self):
        embed = {"title": "title", "fields": [{"name": "name", "value": "value"}]}
        button = {"type": 2, "style": 5, "label": "press", "url": "https://a.example"}
        forward = {
            "message_reference": {"type": 1, "channel_id": "3", "message_id": "3"},
            "message_snapshots": [{"message": self.event(3, "forwarded")["d"]}],
        }
        return [
            ("<@1> pine||app||le <:wave:12>", "pineapple wave"),
            ({"content": "caption", "embeds": [embed]}, "caption\ntitle\nname\nvalue"),
            (forward, "forwarded"),
            ({"components": [{"type": 1, "components": [button]}]}, "press\nhttps://a.example"),
            ({"content": "AutoMod's alert", "type": 24}, None),
            ({"content": "our own", "author": self.user(1)}, None),
        ]


ALL = {"telegram": Telegram, "slack": Slack, "qq": Qq, "discord": Discord}


def on(*names):
    return pytest.mark.parametrize("platform", names, indirect=True)


@pytest.fixture(params=ALL)
def platform(request, monkeypatch):
    played = ALL[request.param]()
    with stand_in(played.answers()) as server:
        monkeypatch.setattr(discord.http.Route, "BASE", server.url)
        gateway = yarl.URL(f"{server.url}/gateway")
        monkeypatch.setattr(discord.gateway.DiscordWebSocket, "DEFAULT_GATEWAY", gateway)
        options = played.options(server) | {"platform": request.param, "enforce": True}
        played.server = server
        played.settings = lambda **changed: connected_as(**options | changed)
        yield played


@pytest.fixture
def settings(request):
    """SQLite, unless a test asks for both."""
    if getattr(request, "param", "sqlite") == "sqlite":
        return Settings()
    return Settings(database_url=new_database(request.getfixturevalue("postgresql")))


@pytest.fixture
def start(platform, database, moderator):
    strict = moderator.under(Policy(denied_phrases=["pineapple pizza"]))
    return lambda **changed: serving(platform.settings(**changed), database, strict)


def decide(platform, database, revision, outcome, seen=1):
    moderator = acts.caller(database, f"mo {time.monotonic_ns()}")
    Review(database, moderator, platform.settings(), {}).decide(
        revision, seen, Choice(outcome=outcome), {}
    )


def test_every_field_is_read_and_repeats_and_late_edits_change_nothing(platform, start, database):
    places = platform.hiding_places()
    expected = [text for _, text in places if text]
    with start() as client:
        for number, (fields, _) in enumerate(places, start=100):
            platform.send(client, platform.event(number, fields))
            platform.send(client, platform.event(number, fields))
        if platform.edits:
            for text, edit in ((FINE, 0), (BAD, 20), ("an older edit", 10), (FINE, 0), (BAD, 20)):
                platform.send(client, platform.event(1, text, edit))
            expected += [FINE, BAD]
            deliveries(database, "remove", "done")
            assert len(platform.server.received(platform.remove)) == 1
        eventually(lambda: len(texts(database)) >= len(expected), 10)
    assert texts(database) == expected


def test_a_rate_limit_is_waited_out_and_a_refusal_is_final(platform, start, database):
    platform.server.once[platform.remove] += [platform.limited, platform.forbidden]
    with start() as client:
        platform.send(client, platform.event(1, BAD))
        platform.server.received(platform.remove)
        began = time.monotonic()
        [failed] = deliveries(database, "remove", "failed")
    assert time.monotonic() - began > 0.7
    assert len(platform.server.received(platform.remove)) == 2
    assert any(cause in failed.error for cause in ("rights", "cant_delete", "102", "Permissions"))


def test_a_restart_in_mid_delivery_finishes_a_removal_but_repeats_no_notice(
    platform, start, database
):
    for end in (platform.remove, platform.notify):
        platform.server.once[end].append(HANG)
    with start(notify=-9) as client:
        platform.send(client, platform.event(1, BAD))
        platform.send(client, platform.event(2, "holy shit, what a goal"))
        [notice] = platform.server.received(platform.notify)
        platform.server.received(platform.remove)
    with start(notify=-9):
        deliveries(database, "remove", "done")
        deliveries(database, "notify", "failed")
    assert [len(platform.server.received(end)) for end in (platform.remove, platform.notify)] == [
        2,
        1,
    ]
    assert "/console/cases/2" in str(notice.body)
    assert "shit" not in str(notice.body)


@pytest.mark.parametrize(
    ("platform", "settings"),
    [("telegram", "postgresql"), ("qq", "sqlite"), ("discord", "sqlite")],
    indirect=True,
)
def test_strikes_bring_a_mute_and_overturning_any_lifts_it(platform, start, database):
    with start() as client:
        for number in (1, 2, 3):
            platform.send(client, platform.event(number, BAD))
            deliveries(database, "remove", "done", number)
        [muted] = deliveries(database, "mute", "done")
        assert timedelta(minutes=9) < muted.muted_until - datetime.now(UTC) < timedelta(minutes=10)
        decide(platform, database, 1, Outcome.APPROVE)
        calls = platform.server.received(platform.mute, 2)
    assert [platform.lifts(call) for call in calls] == [False, True]


@on("telegram")
def test_a_new_connection_only_watches_and_obeys_moderators(platform, start, database):
    with start(enforce=False) as client:
        platform.send(client, platform.event(1, BAD))
        deliveries(database, "remove", "watched")
        assert not [call for call in platform.server.calls if call.path.endswith(platform.remove)]
        acts.sign_in_as_admin(client, database)
        assert BAD in client.get("/console/connections").text
        for seen in (1, 2):
            decide(platform, database, 1, Outcome.REMOVE, seen)
            deliveries(database, "remove", "done")
        deliveries(database, "mute", "dropped")
    assert len(platform.server.received(platform.remove)) == 1


@on("telegram", "slack", "qq")
def test_a_wrong_signature_is_refused_before_anything_is_stored(platform, start, database):
    with start() as client:
        assert platform.send(client, platform.event(1, BAD), "another secret").status_code == 403
        assert client.post("/hooks/ours", json=platform.event(1, BAD)).status_code == 403
        assert client.post("/hooks/theirs", json={}).status_code == 404
        assert platform.send(client, 7).status_code == 422
    assert acts.count(database, schema.posts) == 0


@on("telegram")
def test_telegram_polls_without_a_secret_and_then_has_no_webhook(platform, start, database):
    unknown = {"update_id": next(UPDATES), "message": platform.event(9, "new kind")["message"]}
    unknown["message"]["forward_origin"] = {"type": "not yet invented"}
    platform.waiting += [unknown, platform.event(1, BAD)]
    with start(secret=None) as client:
        deliveries(database, "remove", "done")
        assert platform.send(client, platform.event(2, BAD), "").status_code == 404
    first, *_, last = platform.server.received("/getUpdates")
    assert json.loads(first.body["allowed_updates"]) == ["message", "edited_message"]
    assert int(last.body["offset"]) == platform.waiting[-1]["update_id"] + 1
    assert texts(database) == ["new kind", BAD]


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


def test_the_doctor_names_the_missing_permission(platform):
    problems = " ".join(examine_connection("ours", platform.settings()))
    assert any(
        fix in problems
        for fix in ("delete messages", "channels:history", "an admin of group", "Manage Messages")
    )
