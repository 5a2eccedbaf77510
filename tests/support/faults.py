"""Break a loaded service in each way, and then audit it. `benchmarks.faults` is the long form."""

import base64
import json
import resource
import signal
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx2
import kombu
import psutil
import psycopg

from tests.support import fragile, load
from tests.support.deployment import deployed
from tests.support.samples import CHINESE_HARMLESS, CHINESE_INSULT, HARMLESS, INSULT
from tests.support.servers import eventually
from tests.support.stand_in import stand_in

TEXTS = [HARMLESS, CHINESE_HARMLESS] * 4 + [INSULT, CHINESE_INSULT, HARMLESS]
HELD = "SELECT id FROM revisions WHERE status = 'pending' AND leased_until IS NOT NULL"


def kill_the_children(service):
    for child in psutil.Process(service.worker.running.pid).children():
        child.kill()


def kill_the_worker(service):
    _kill_and_restart(service.worker)


def kill_the_web_service(service):
    _kill_and_restart(service.web)


def _kill_and_restart(part):
    part.running.send_signal(signal.SIGKILL)
    part.close()
    part.start()


def restart_the_broker(service):
    """It comes back with none of its messages or queues."""
    service.broker.close()
    time.sleep(1)
    service.broker.start()


def empty_the_broker(service):
    with kombu.Connection(service.broker.running) as connection:
        if connection.transport_cls == "redis":
            connection.default_channel.client.flushall()
        else:
            connection.default_channel.queue_delete("moderation")


def crash_postgresql(service):
    service.postgresql.close()
    time.sleep(1)
    service.postgresql.start()


def fill_the_disk(service):
    with _read_only(service) if service.postgresql else _unable_to_write(service):
        headers = {"Authorization": f"Bearer {service.key}"}
        with httpx2.Client(base_url=service.url, headers=headers, trust_env=False) as client:
            probe = {"text": "is there room?", "external_id": "probe", "community": "probe"}
            eventually(lambda: client.post("/v1/posts", json=probe).status_code == 503)
        time.sleep(1)


@contextmanager
def _unable_to_write(service):
    """A limit on file size fails its writes as a full disk does, and needs no mount."""
    pid = service.web.running.pid
    before = resource.prlimit(pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    yield
    resource.prlimit(pid, resource.RLIMIT_FSIZE, before)


@contextmanager
def _read_only(service):
    """It refuses writes and answers reads, as when a table's file cannot grow."""
    with psycopg.connect(f"{service.postgresql.running}/postgres", autocommit=True) as server:
        server.execute("SET default_transaction_read_only = off")
        server.execute("ALTER SYSTEM SET default_transaction_read_only = on")
        server.execute("SELECT pg_reload_conf()")
        yield
        server.execute("ALTER SYSTEM RESET ALL")
        server.execute("SELECT pg_reload_conf()")


def send_a_poison_post(service):
    load.send(service, [{"text": fragile.POISON, "external_id": "poison", "community": "probe"}])


EMBEDDED = [kill_the_web_service, fill_the_disk, send_a_poison_post]
OF_THE_BROKER = [restart_the_broker, empty_the_broker]
WITH_CELERY = [kill_the_children, kill_the_worker, *OF_THE_BROKER, crash_postgresql, *EMBEDDED]


def survive(broker, faults, count, **queue):
    """Returns, for each fault, the seconds until the posts that workers held were settled."""
    secret = "whsec_" + base64.b64encode(bytes(32)).decode()
    with stand_in({"/events": {}}) as platform, ThreadPoolExecutor(4) as pool:
        hook = {"platform": "webhook", "secret": secret, "callback_url": f"{platform.url}/events"}
        command = [sys.executable, fragile.__file__]
        with deployed(broker, command, queue=queue, connections={"c0": hook}) as service:
            accepted, resumed, share = set(), {}, count // len(faults)
            for round_, fault in enumerate(faults):
                posts = [_post(number) for number in range(round_ * share, (round_ + 1) * share)]
                # Workers keep their batch until the gate opens, so the fault finds them at work.
                gate = Path(service.folder, fragile.GATE)
                gate.touch()
                # Every event goes twice, at once: in a batch, and by itself.
                sent = [pool.submit(load.send, service, posts, batch=size) for size in (50, 1)]
                held = set(eventually(lambda: service.rows(HELD), 120))
                gate.unlink()
                began = time.monotonic()
                fault(service)
                eventually(lambda held=held: held.isdisjoint(service.rows(HELD)), 300)
                resumed[fault.__name__] = time.monotonic() - began
                assert sent[0].result() == sent[1].result()
                accepted.update(sent[0].result())
            eventually(service.is_idle, 600)
            pending = "SELECT id FROM deliveries WHERE status = 'pending' LIMIT 1"
            eventually(lambda: not service.rows(pending), 600)
            assert len(accepted) == share * len(faults)
            _audit(service, accepted, platform.calls)
    return resumed


def _post(number):
    text = f"{TEXTS[number % len(TEXTS)]} {number}"
    place = {"community": f"c{number % 40}", "author": f"a{number % 1000}"}
    return {"text": text, "external_id": str(number), **place}


def _audit(service, accepted, callbacks):
    stored = service.rows(
        "SELECT revisions.post_id, revisions.community, text, action, cases.status FROM revisions "
        "LEFT JOIN verdicts ON verdicts.revision_id = revisions.id "
        "LEFT JOIN cases ON cases.revision_id = revisions.id"
    )
    assert sorted(row.post_id for row in stored if row.community != "probe") == sorted(accepted)
    assert all(row.status == "open" for row in stored if row.action in (None, "review"))
    assert {row.text for row in stored if row.action is None} <= {fragile.POISON}
    assert service.value("SELECT sum(posts) FROM tallies") == sum(bool(r.action) for r in stored)
    blocked = sum(row.action == "block" for row in stored)
    assert service.value("SELECT count(*) FROM strikes") == blocked > 0
    # A callback that was cut off goes again, under the id that lets its receiver skip a repeat.
    ids = defaultdict(set)
    for call in callbacks:
        ids[json.loads(call.raw)["data"]["id"]].add(call.headers["webhook-id"])
    assert ids.keys() == {row.post_id for row in stored if row.community == "c0"}
    assert all(len(own) == 1 for own in ids.values())
