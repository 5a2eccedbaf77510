"""Against a real Synapse, with the real synapse-http-antispam."""

import json
import subprocess
import sys
import threading
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import httpx2
import pytest

from moderation.domain.errors import TooSoonError
from moderation.domain.policy import Policy
from moderation.settings import Settings
from moderation.web.app import create_app
from moderation.worker.connections import PlatformConnection
from moderation.worker.doctor import examine_connection
from tests.support.attachments import drawn
from tests.support.platforms import BAD, SECRET
from tests.support.samples import CHINESE_INSULT, HARMLESS, INSULT
from tests.support.servers import eventually, free_port, process
from tests.support.stand_in import connected_as, listening, revisions, texts

BOT = "@moderation:test"
TRANSACTIONS = count()


class Member:
    def __init__(self, client, name):
        account = {"username": name, "password": name, "auth": {"type": "m.login.dummy"}}
        token = eventually(lambda: client.post("/register", json=account).json()["access_token"])
        self.id, self._client = f"@{name}:test", client
        self._headers = {"Authorization": f"Bearer {token}"}

    def ask(self, method, path, **body):
        return self._client.request(method, path, json=body, headers=self._headers).json()

    def say(self, room, text, **more):
        """The event's id, or the refusal's code."""
        path = f"/rooms/{room}/send/m.room.message/{next(TRANSACTIONS)}"
        answer = self.ask("PUT", path, **{"msgtype": "m.text", "body": text} | more)
        return answer.get("event_id") or answer["errcode"]

    def show(self, room, picture):
        upload = self._client.base_url.join("/_matrix/media/v3/upload")
        headers = self._headers | {"Content-Type": "image/png"}
        url = self._client.post(upload, content=picture, headers=headers).json()["content_uri"]
        return self.say(room, "image.png", msgtype="m.image", url=url)

    def sees(self, room):
        events = self.ask("GET", f"/rooms/{room}/messages?dir=f&limit=200")["chunk"]
        return [each["content"]["body"] for each in events if "body" in each["content"]]

    def waits_for_the_bot(self, room):
        eventually(lambda: BOT in self.ask("GET", f"/rooms/{room}/joined_members")["joined"])


@contextmanager
def synapse(port, hook):
    registration = {"id": "moderation", "url": hook, "sender_localpart": "moderation"}
    registration |= {"as_token": "ours", "hs_token": SECRET, "namespaces": {}}
    Path("registration.yaml").write_text(json.dumps(registration | {"rate_limited": False}))
    listener = {"port": port, "type": "http", "bind_addresses": ["127.0.0.1"]}
    antispam = {"base_url": hook, "authorization": SECRET}
    antispam["enabled_callbacks"] = ["check_event_for_spam"]
    config = {
        "server_name": "test",
        "report_stats": False,
        "listeners": [listener | {"resources": [{"names": ["client", "media"]}]}],
        "database": {"name": "sqlite3", "args": {"database": ":memory:"}},
        "signing_key_path": "signing.key",
        "macaroon_secret_key": "not secret",
        "bcrypt_rounds": 4,
        "trusted_key_servers": [],
        "federation_domain_whitelist": [],
        "enable_registration": True,
        "enable_registration_without_verification": True,
        "rc_message": {"per_second": 100, "burst_count": 100},
        "app_service_config_files": ["registration.yaml"],
        "modules": [{"module": "synapse_http_antispam.HTTPAntispam", "config": antispam}],
    }
    Path("homeserver.yaml").write_text(json.dumps(config))
    command = [sys.executable, "-m", "synapse.app.homeserver", "-c", "homeserver.yaml"]
    address = f"http://127.0.0.1:{port}/_matrix/client/v3"
    with (
        process(command, stderr=subprocess.DEVNULL),
        httpx2.Client(base_url=address, trust_env=False, timeout=30) as client,
    ):
        yield Member(client, "admin"), Member(client, "ann")


@pytest.fixture
def settings():
    return Settings()


def test_abuse_is_refused_before_delivery_and_all_arrives_when_we_cannot_answer(
    database, moderator, monkeypatch
):
    home, ours = free_port(), free_port()
    account = {"user": BOT, "as_token": "ours", "hs_token": SECRET}
    settings = connected_as(
        platform="matrix", enforce=True, server=f"http://127.0.0.1:{home}", **account
    )
    strict = moderator.under(Policy(denied_phrases=[BAD]))

    def serving():
        return listening(create_app(settings, database, strict), ours)

    def doctor():
        return " ".join(examine_connection("ours", settings))

    with synapse(home, f"http://127.0.0.1:{ours}/hooks/ours") as (admin, ann):
        # The overload lasts until we stop, or the last message could still be redacted.
        with monkeypatch.context() as overloaded, serving():
            room = admin.ask("POST", "/createRoom", invite=[BOT], preset="public_chat")["room_id"]
            private = ann.ask("POST", "/createRoom")["room_id"]
            admin.waits_for_the_bot(room)
            ann.ask("POST", f"/join/{room}")
            assert f"give {BOT} power level 50" in doctor()
            levels = f"/rooms/{room}/state/m.room.power_levels"
            admin.ask("PUT", levels, **admin.ask("GET", levels) | {"users": {BOT: 50}})
            assert doctor() == ""

            fine = ann.say(room, HARMLESS)
            eventually(lambda: HARMLESS in texts(database))
            edit = {
                "m.new_content": {"body": "hello", "formatted_body": f"<b>{CHINESE_INSULT}</b>"},
                "m.relates_to": {"rel_type": "m.replace", "event_id": fine},
            }
            assert [ann.say(room, INSULT), ann.say(room, "* hi", **edit)] == ["M_FORBIDDEN"] * 2
            admin.say(room, f"never write {BAD}")
            ann.say(private, f"just between us: {BAD}")
            stays = [HARMLESS, f"never write {BAD}"]
            assert (ann.sees(room), len(ann.sees(private))) == (stays, 1)
            assert INSULT in texts(database)

            lunch = {"m.new_content": {"msgtype": "m.text", "body": "lunch?"}}
            lunch["m.relates_to"] = edit["m.relates_to"]
            undone = ann.say(room, "* lunch?", **lunch)
            eventually(lambda: texts(database)[-1] == "lunch?")
            ann.ask("PUT", f"/rooms/{room}/redact/{undone}/{next(TRANSACTIONS)}")
            eventually(lambda: texts(database)[-1] == HARMLESS)

            assert ann.show(room, drawn(f"we sell {BAD} today")).startswith("$")
            eventually(lambda: ann.sees(room) == stays)  # it was read, and redacted

            released = threading.Event()
            overloaded.setattr("moderation.integrations.matrix._CHECK_SECONDS", 0.2)
            overloaded.setattr(PlatformConnection, "_is_blocked", lambda *_: released.wait(60))
            assert ann.say(room, f"slow: {BAD}").startswith("$")
            released.set()
            eventually(lambda: ann.sees(room) == stays)  # it was redacted after all

            async def full(*_):
                raise TooSoonError("too many requests", 1)

            overloaded.setattr(PlatformConnection, "receive", full)
            assert ann.say(room, f"full: {BAD}").startswith("$")

        edit["m.relates_to"]["event_id"] = ann.say(room, "good morning")
        ann.say(room, "* hello", **edit)
        ann.say(room, INSULT)
        assert ann.sees(room) == [*stays, f"full: {BAD}", "good morning", "* hello", INSULT]
        assert "cannot reach us" in doctor()

        with serving():
            eventually(lambda: doctor() == "")  # its ping also makes Synapse send what we missed
            eventually(lambda: ann.sees(room) == stays)
            upgraded = admin.ask("POST", f"/rooms/{room}/upgrade", new_version="12")
            admin.waits_for_the_bot(new := upgraded["replacement_room"])
            ann.ask("POST", f"/join/{new}")
            eventually(lambda: ann.say(new, BAD) == "M_FORBIDDEN")
    assert private not in {row.channel for row in revisions(database)}
