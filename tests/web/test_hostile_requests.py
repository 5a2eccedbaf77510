"""Whatever is sent, the real service answers with no 500 and stays within its memory."""

import json
import resource
import subprocess
import sys
from pathlib import Path

import httpx2
import psutil
import pytest

from moderation.web.admission import MAX_REQUEST_BYTES
from tests.support import servers
from tests.support.deployment import deployed
from tests.support.samples import INSULT

SPARE_MEMORY = 300 << 20


@pytest.fixture(scope="module")
def service():
    with deployed() as running:
        yield running


@pytest.fixture
def client(service):
    headers = {"Authorization": f"Bearer {service.key}", "Content-Type": "application/json"}
    with httpx2.Client(
        base_url=service.url, headers=headers, trust_env=False, timeout=60
    ) as opened:
        yield opened


def test_schemathesis_finds_no_server_error(service, client):
    servers.judged(client, client.post("/v1/posts", json={"text": INSULT}).json()["id"])
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{service.url}/openapi.json"]
    options = ["--checks=not_a_server_error", "--seed=0", "--max-examples=10"]
    options += ["--phases=coverage,fuzzing", f"--header=Authorization: Bearer {service.key}"]
    options += [f"--header=X-Goog-Api-Key: {service.key}"]
    ran = subprocess.run([*command, *options], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout


def test_huge_and_deep_bodies_are_refused_under_a_memory_cap(service, client):
    def filled(start, part, end):
        return start + part * ((MAX_REQUEST_BYTES - 100) // len(part)) + end

    bodies = {
        b" " * (MAX_REQUEST_BYTES + 1): 413,
        filled(b"", b"[", b""): 413,
        filled(b'{"posts":[', b"[],", b"0]}"): 413,
        filled(b'{"posts":[', b'"",', b"0]}"): 413,
        json.dumps(dict.fromkeys(range(600_000), 0)).encode(): 413,
        filled(b'"', b'\\"', b""): 422,
        filled(b'{"text":"', b",[{", b'"}'): 422,
        b"[" * 20_000 + b"]" * 20_000: 400,
        b'{"text":' + b"[" * 500 + b"]" * 500 + b"}": 422,
    }
    process = psutil.Process(service.web.running.pid)
    cap = process.memory_info().data + SPARE_MEMORY
    uncapped = process.rlimit(resource.RLIMIT_DATA)
    process.rlimit(resource.RLIMIT_DATA, (cap, uncapped[1]))
    for path in ("/v1/posts", "/v1/posts/batch", "/v1/check"):
        assert [client.post(path, content=b).status_code for b in bodies] == list(bodies.values())
    endless = (b" " * 65_536 for _ in range(200))
    assert client.post("/v1/posts", content=endless).status_code == 413
    commas = {"posts": [{"text": ',[{"\\' * 200}] * 100}
    assert client.post("/v1/posts/batch", json=commas).status_code == 202
    process.rlimit(resource.RLIMIT_DATA, uncapped)
