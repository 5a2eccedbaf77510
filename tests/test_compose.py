"""No Docker engine is needed: Compose reads the file, and its commands run as plain processes."""

import json
import os
import subprocess
import sys
from pathlib import Path

import httpx2

from tests.support import servers
from tests.support.programs import programs
from tests.support.samples import INSULT
from tests.support.servers import MODERATION, eventually, judged, process

ROOT = Path(__file__).parent.parent


def compose_config(**variables):
    command = [
        programs() / "docker-compose",
        "--env-file",
        os.devnull,
        "config",
        "--format",
        "json",
    ]
    return subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True)


def test_it_has_no_default_secret_and_publishes_only_the_web_port():
    assert "POSTGRES_PASSWORD" in compose_config().stderr
    services = json.loads(compose_config(POSTGRES_PASSWORD="x").stdout)["services"]
    assert [name for name, service in services.items() if "ports" in service] == ["web"]
    assert [name for name, s in services.items() if "healthcheck" not in s] == ["migrate"]


def test_its_commands_make_a_working_service(postgresql, tmp_path):
    services = json.loads(compose_config(POSTGRES_PASSWORD="x").stdout)["services"]
    port = str(servers.free_port())

    def here(words):
        swaps = {"0.0.0.0": "127.0.0.1", "8000": port, "/tmp/alive": f"{tmp_path}/alive"}
        for inside, outside in swaps.items():
            words = [word.replace(inside, outside) for word in words]
        return words

    def is_healthy(name):
        kind, first, *rest = here(services[name]["healthcheck"]["test"])
        command = first if kind == "CMD-SHELL" else [sys.executable, *rest]
        return not subprocess.run(
            command, shell=kind == "CMD-SHELL", capture_output=True
        ).returncode

    with servers.redis() as broker:
        env = os.environ | services["web"]["environment"]
        env["MODERATION_DATABASE_URL"] = servers.new_database(postgresql)
        env["MODERATION_BROKER_URL"] = broker
        [mounted] = services["web"]["volumes"]
        assert (mounted["source"], mounted["target"]) == (str(ROOT), env["MODERATION_HOME"])
        env["MODERATION_HOME"] = str(tmp_path)
        migrate, web, worker = (
            [*MODERATION, *here(services[name]["command"])] for name in ("migrate", "web", "worker")
        )
        subprocess.run(migrate, env=env, check=True)
        assert not any(map(is_healthy, ("web", "worker")))
        with process(web, env=env), process(worker, env=env):
            key = subprocess.check_output(
                [*MODERATION, "keys", "create", "bot"], env=env, text=True
            )
            eventually(lambda: is_healthy("web") and is_healthy("worker"))
            headers = {"Authorization": f"Bearer {key.strip()}"}
            address = f"http://127.0.0.1:{port}"
            with httpx2.Client(base_url=address, headers=headers, trust_env=False) as client:
                post = judged(client, client.post("/v1/posts", json={"text": INSULT}).json()["id"])
    assert post["verdict"]["action"] != "allow"
