"""Against a real Synapse."""

import json
import subprocess
import sys
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import httpx2

from tests.support.samples import CHINESE_INSULT, HARMLESS, INSULT
from tests.support.servers import MODERATION, eventually, free_port, process, service

BOT, HS_TOKEN = "@moderation:test", "the homeserver's token"
TRANSACTIONS = count()


@contextmanager
def synapse(port, hook):
    registration = {"id": "moderation", "url": hook, "sender_localpart": "moderation"}
    registration |= {
        "as_token": "ours",
        "hs_token": HS_TOKEN,
        "namespaces": {},
        "rate_limited": False,
    }
    Path("registration.yaml").write_text(json.dumps(registration))
    listener = {"port": port, "type": "http", "bind_addresses": ["127.0.0.1"]}
    config = {
        "server_name": "test",
        "report_stats": False,
        "listeners": [listener | {"resources": [{"names": ["client"]}]}],
        "database": {"name": "sqlite3", "args": {"database": ":memory:"}},
        "signing_key_path": "signing.key",
        "macaroon_secret_key": "not secret",
        "trusted_key_servers": [],
        "federation_domain_whitelist": [],
        "enable_registration": True,
        "enable_registration_without_verification": True,
        "rc_message": {"per_second": 100, "burst_count": 100},
        "app_service_config_files": ["registration.yaml"],
    }
    Path("homeserver.yaml").write_text(json.dumps(config))
    command = [sys.executable, "-m", "synapse.app.homeserver", "-c", "homeserver.yaml"]
    with (
        process(command, stderr=subprocess.DEVNULL),
        httpx2.Client(
            base_url=f"http://127.0.0.1:{port}/_matrix/client/v3", trust_env=False
        ) as ann,
    ):
        account = {"username": "ann", "password": "ann's", "auth": {"type": "m.login.dummy"}}
        token = eventually(lambda: ann.post("/register", json=account).json()["access_token"])
        ann.headers["Authorization"] = f"Bearer {token}"
        yield ann


def test_a_disguised_insult_and_an_edit_into_one_are_redacted_and_harmless_talk_stays():
    port = free_port()
    Path("moderation.toml").write_text(
        f"""[connections.home]
        platform = "matrix"
        enforce = true
        server = "http://127.0.0.1:{port}"
        user = "{BOT}"
        as_token = "ours"
        hs_token = "{HS_TOKEN}"
        """
    )
    with service() as api, synapse(port, f"{api.base_url}/hooks/home") as ann:
        room = ann.post("/createRoom", json={"invite": [BOT]}).json()["room_id"]
        eventually(lambda: BOT in ann.get(f"/rooms/{room}/joined_members").json()["joined"])
        doctor = subprocess.run([*MODERATION, "doctor"], capture_output=True, text=True)
        assert (doctor.returncode, f"give {BOT} power level 50" in doctor.stdout) == (1, True)
        levels = f"/rooms/{room}/state/m.room.power_levels"
        powers = ann.get(levels).json()
        ann.put(levels, json=powers | {"users": powers["users"] | {BOT: 50}}).raise_for_status()

        def say(text, **more):
            path = f"/rooms/{room}/send/m.room.message/{next(TRANSACTIONS)}"
            return ann.put(path, json={"msgtype": "m.text", "body": text, **more}).json()[
                "event_id"
            ]

        def content(event):
            return ann.get(f"/rooms/{room}/event/{event}").json()["content"]

        fine, rude, edited = say(HARMLESS), say(INSULT), say("good morning")
        reply = say(
            f"> <@ann:test> {INSULT}\n\nplease be kind",
            **{"m.relates_to": {"m.in_reply_to": {"event_id": rude}}},
        )
        new = {"msgtype": "m.text", "body": "hello", "formatted_body": f"<b>{CHINESE_INSULT}</b>"}
        replacing = {"rel_type": "m.replace", "event_id": edited}
        edit = say("* hello", **{"m.new_content": new, "m.relates_to": replacing})
        eventually(lambda: not any(map(content, (rude, edited, edit))))
        assert (content(fine)["body"], bool(content(reply))) == (HARMLESS, True)
        assert api.put("/hooks/home/_matrix/app/v1/transactions/1", json={}).status_code == 403
