"""Time posts from HTTP to stored verdict: python -m benchmarks.service EVALUATION_FOLDER"""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx2

from benchmarks.workloads import workload
from tests import servers

CLIENTS = 4


@contextmanager
def deployment(with_celery: bool) -> Iterator[httpx2.Client]:
    with ExitStack() as stack:
        environment = os.environ | {"MODERATION_HOME": stack.enter_context(TemporaryDirectory())}
        quiet = {"env": environment, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        if with_celery:
            server = stack.enter_context(servers.postgresql())
            environment["MODERATION_DATABASE_URL"] = servers.new_database(server)
            environment["MODERATION_BROKER_URL"] = stack.enter_context(servers.redis())
            stack.enter_context(servers.process([*servers.MODERATION, "worker"], **quiet))
        yield stack.enter_context(servers.service(**quiet))


def post_singly(client: httpx2.Client, text: str) -> str:
    return client.post("/v1/posts", json={"text": text}).json()["id"]


def wait_for(client: httpx2.Client, post_id: str, pause: float) -> None:
    while client.get(f"/v1/posts/{post_id}").json()["status"] == "pending":
        time.sleep(pause)


def rate(client: httpx2.Client, texts: list[str], batch: int) -> float:
    def send(start: int) -> str:
        if batch == 1:
            return post_singly(client, texts[start])
        posts = [{"text": text} for text in texts[start : start + batch]]
        return client.post("/v1/posts/batch", json={"posts": posts}).json()["ids"][-1]

    began = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as pool:
        last_ids = list(pool.map(send, range(0, len(texts), batch)))
    # Posts are judged oldest first, so the others are done when the last requests' posts are.
    for post_id in last_ids[-2 * CLIENTS :]:
        wait_for(client, post_id, pause=0.05)
    return len(texts) / (time.perf_counter() - began)


def main(folder: Path) -> None:
    texts = workload(folder, "English chat", 1500)
    for name, with_celery in (("embedded, SQLite", False), ("Celery, Redis, PostgreSQL", True)):
        with deployment(with_celery) as client:
            rate(client, ["warm up"] * 500, batch=100)
            waits = []
            for text in texts[:100]:
                began = time.perf_counter()
                wait_for(client, post_singly(client, text), pause=0.001)
                waits.append(time.perf_counter() - began)
            print(
                f"{name}: {rate(client, texts, batch=1):,.0f} posts/s singly, "
                f"{rate(client, texts * 6, batch=100):,.0f} posts/s in batches of 100, "
                f"{1000 * statistics.median(waits):.0f} ms to a verdict when idle (median)"
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
