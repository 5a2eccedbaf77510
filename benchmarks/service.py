"""Time posts from sending to stored verdict, beside the baseline, all on this machine's cores.

python -m benchmarks.service EVALUATION_FOLDER [rates|million|soak]
"""

import json
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count, cycle, islice
from pathlib import Path

import kombu
import numpy as np
import psutil
import redis
import sqlalchemy as sa

from benchmarks import baseline
from benchmarks.console import fill
from benchmarks.workloads import workload
from moderation.store.schema import revisions, verdicts
from tests.support import load, servers
from tests.support.deployment import INLET, Deployment, deployed

Post = dict[str, str]
SET_UPS = {"embedded": None, "Redis": servers.redis, "RabbitMQ": servers.rabbitmq}
POSTS, BASELINE_POSTS, PACED_SECONDS = 8_000, 300, 10
SOAK_MINUTES, SOAK_RATE = 20, 150
# By the start of a process's name or of its first argument.
PARTS = {
    "serve": "web",
    "worker": "workers",
    "postgres": "database",
    "redis": "broker",
    "beam": "broker",
}


def chat(folder: Path) -> Iterator[Post]:
    """A number makes each distinct, so that none is answered from the recent verdicts."""
    for number, text in zip(count(), cycle(workload(folder, "English chat", 1500))):
        place = {"community": f"c{number % 10}", "author": f"a{number % 5000}"}
        yield {"text": f"{text} {number % 997}", "external_id": str(number), **place}


def by_inlet(service: Deployment, posts: list[Post], rate: float | None = None) -> None:
    url, began = service.broker.running, time.monotonic()
    with kombu.Connection(url) as connection:
        if url.startswith("redis"):
            publish = partial(redis.Redis.from_url(url).lpush, INLET)
        else:
            publish = partial(connection.Producer().publish, routing_key=INLET, delivery_mode=2)
        for number, post in enumerate(posts):
            if rate:
                time.sleep(max(0, began + number / rate - time.monotonic()))
            publish(json.dumps(post))


WAYS = {
    "HTTP, singly": (load.send, 1),
    "HTTP, batches of 100": (partial(load.send, batch=100), 100),
    "inlet": (by_inlet, 1),
}


def judged_at(service: Deployment, send: Callable[[], object], posts: list[Post]) -> np.ndarray:
    """When each post's verdict was stored, in seconds after the sending began."""
    newest = "SELECT coalesce(max(id), 0) FROM revisions"
    before, began = service.value(newest), time.time()
    send()
    arrived = "SELECT count(*) FROM revisions WHERE id > :before"
    servers.eventually(
        lambda: service.is_idle() and service.value(arrived, before=before) == len(posts), 600
    )
    query = sa.select(revisions.c.text, verdicts.c.judged_at).join(verdicts)
    times = dict(service.rows(query.where(revisions.c.id > before)))
    return np.array([times[post["text"]].timestamp() - began for post in posts])


def by_part(measure: Callable[[psutil.Process], float]) -> Counter[str]:
    totals = Counter({"client": measure(psutil.Process())})
    for process in psutil.Process().children(recursive=True):
        names = (process.name(), *process.cmdline()[3:4])
        for start, part in PARTS.items():
            totals[part] += measure(process) * any(name.startswith(start) for name in names)
    return totals


def seconds_of(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:2])


def top_rate(service: Deployment, send: Callable[..., object], posts: Iterator[Post]) -> float:
    some = list(islice(posts, POSTS))
    return POSTS / judged_at(service, lambda: send(service, some), some).max()


def warm_up(service: Deployment, posts: Iterator[Post]) -> None:
    some = list(islice(posts, 1500))
    judged_at(service, lambda: load.send(service, some, batch=100), some)


def rates(folder: Path) -> None:
    posts = chat(folder)
    base = baseline.rate([post["text"] for post in islice(posts, BASELINE_POSTS)])
    print(f"baseline: {base:.1f} posts/s", flush=True)
    for name, broker in SET_UPS.items():
        with deployed(broker) as service:
            warm_up(service, posts)
            for way, (send, batch) in WAYS.items():
                if send is by_inlet and not broker:
                    continue
                before = by_part(seconds_of)
                rate = top_rate(service, send, posts)
                spent = by_part(seconds_of) - before
                some = list(islice(posts, round(rate / 2 * PACED_SECONDS)))
                due = np.arange(len(some)) // batch * batch / (rate / 2)
                waits = judged_at(service, partial(send, service, some, rate=rate / 2), some) - due
                costs = ", ".join(f"{part} {1000 * s / POSTS:.2f}" for part, s in spent.items())
                print(
                    f"{name}, {way}: {rate:,.0f} posts/s, {rate / base:.1f} x; at half that, "
                    f"median {1000 * np.median(waits):.0f} ms, "
                    f"p99 {1000 * np.quantile(waits, 0.99):.0f} ms; core ms a post: {costs}",
                    flush=True,
                )
            if broker:
                size = "SELECT pg_database_size(current_database()) / count(*) FROM revisions"
                print(f"{name}: {service.value(size)} bytes a post in PostgreSQL")


def million(folder: Path) -> None:
    """An empty database and a full one take turns, so that the machine's drift hits both."""
    posts = chat(folder)
    for name in ("embedded", "Redis"):
        with deployed(SET_UPS[name]) as empty, deployed(SET_UPS[name]) as full:
            fill(full.database, folder)
            for service in (empty, full):
                warm_up(service, posts)
            for way, (send, _) in islice(WAYS.items(), 2):
                found = [top_rate(service, send, posts) for service in (empty, full)]
                print(
                    f"{name}, {way}: empty {found[0]:,.0f}, full {found[1]:,.0f} posts/s",
                    flush=True,
                )


def soak(folder: Path) -> None:
    """Both set-ups at once. Memory is that of the embedded service, the web service and workers."""
    posts = chat(folder)
    with (
        deployed() as embedded,
        deployed(servers.redis) as celery,
        ThreadPoolExecutor() as pool,
    ):
        for minute in range(1, SOAK_MINUTES + 1):
            some = list(islice(posts, 60 * SOAK_RATE))
            list(pool.map(partial(load.send, posts=some, rate=SOAK_RATE), (embedded, celery)))
            sizes = []
            for part in (embedded.web, celery.web, celery.worker):
                main = psutil.Process(part.running.pid)
                sizes.append(sum(each.memory_info().rss for each in (main, *main.children())) >> 20)
            print(f"minute {minute}: {sizes} MB", flush=True)


if __name__ == "__main__":
    {"rates": rates, "million": million, "soak": soak}[(*sys.argv, "rates")[2]](Path(sys.argv[1]))
