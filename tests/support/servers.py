"""Real servers on free loopback ports."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx2
import kombu
import psycopg

from tests.support.programs import AS_ROOT, programs

MODERATION = [sys.executable, "-m", "moderation"]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(probe, seconds=90):
    """The first true value that `probe` returns without raising."""
    deadline, pause = time.monotonic() + seconds, 0.01
    while True:
        try:
            if value := probe():
                return value
            assert time.monotonic() < deadline, "the condition never held"
        except Exception:
            if time.monotonic() > deadline:
                raise
        time.sleep(pause)
        pause = min(1.5 * pause, 0.1)


@contextmanager
def process(command, stop=signal.SIGTERM, **options):
    with subprocess.Popen(command, start_new_session=True, **options) as started:
        try:
            yield started
        finally:
            started.send_signal(stop)
            with suppress(subprocess.TimeoutExpired):
                started.wait(20)
            with suppress(ProcessLookupError):
                os.killpg(started.pid, signal.SIGKILL)


class Restartable(ExitStack):
    """Keeps a server running, and can stop it and start it again."""

    def __init__(self, server):
        super().__init__()
        self._server = server

    def __enter__(self):
        self.start()
        return self

    def start(self):
        self.running = self.enter_context(self._server())


@contextmanager
def postgresql(*arguments):
    """Yields the server's URL without a database name."""
    with restartable_postgresql(*arguments) as server:
        yield server.running


@contextmanager
def restartable_postgresql(*arguments):
    """It stops as a crash would, with no checkpoint."""
    port, binaries = free_port(), programs()

    @contextmanager
    def server():
        listen = ["-h", "127.0.0.1", "-p", str(port), "-k", ""]
        # A zone other than UTC shows up any session that is left in the server's zone.
        command = [binaries / "postgres", "-D", "data", *listen, "--timezone=Asia/Shanghai"]
        with process([*command, *arguments], signal.SIGQUIT, **options):
            url = f"postgresql://tester@127.0.0.1:{port}"
            eventually(lambda: psycopg.connect(f"{url}/postgres")).close()
            yield url

    with tempfile.TemporaryDirectory() as folder:
        options = {"cwd": folder, "stdout": subprocess.DEVNULL}
        if AS_ROOT:
            shutil.chown(folder, "nobody")
            options["user"] = "nobody"
        create = ["--username=tester", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"]
        subprocess.run([binaries / "initdb", *create, "data"], check=True, **options)
        with Restartable(server) as started:
            yield started


def new_database(server, template="template1"):
    name = f"test_{time.monotonic_ns()}"
    _administer(server, f"CREATE DATABASE {name} TEMPLATE {template}")
    return f"{server}/{name}"


def drop_database(url):
    server, _, name = url.rpartition("/")
    _administer(server, f"DROP DATABASE {name} WITH (FORCE)")


def _administer(server, statement):
    with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
        connection.execute(statement)


@contextmanager
def redis(port=None):
    port = port or free_port()
    command = [programs() / "redis-server", "--bind", "127.0.0.1", "--port", str(port)]
    with process([*command, "--save", ""], stdout=subprocess.DEVNULL):
        yield _once_connectable(f"redis://127.0.0.1:{port}")


@contextmanager
def rabbitmq(port=None):
    port, mapper_port = port or free_port(), str(free_port())
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {
            "PATH": f"{programs()}{os.pathsep}{os.environ['PATH']}",
            "HOME": folder,
            "ERL_EPMD_PORT": mapper_port,
            "RABBITMQ_NODENAME": "test@localhost",
            "RABBITMQ_NODE_IP_ADDRESS": "127.0.0.1",
            "RABBITMQ_NODE_PORT": str(port),
            "RABBITMQ_DIST_PORT": str(free_port()),
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "-kernel inet_dist_use_interface {127,0,0,1}",
            "RABBITMQ_MNESIA_BASE": folder,
            "RABBITMQ_LOG_BASE": folder,
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(Path(folder, "plugins")),
        }
        options = {"env": environment, "cwd": folder, "stdout": subprocess.DEVNULL}
        # Erlang would start its port mapper as a daemon that outlives the tests.
        mapper = [programs() / "epmd", "-port", mapper_port, "-address", "127.0.0.1"]
        with process(mapper, **options), process([programs() / "rabbitmq-server"], **options):
            yield _once_connectable(f"amqp://guest:guest@127.0.0.1:{port}")


def _once_connectable(url):
    def connects():
        with kombu.Connection(url) as connection:
            return connection.connect()

    eventually(connects)
    return url


@contextmanager
def service(command=MODERATION, **options):
    """`moderation serve`; yields a client with an admin's key."""
    port = free_port()
    with (
        process([*command, "serve", "--port", str(port)], **options) as server,
        httpx2.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as client,
    ):
        shared = {name: options[name] for name in ("env", "cwd") if name in options}
        key = admin_key(command, f"tester-{port}", **shared)
        client.headers["Authorization"] = f"Bearer {key}"
        eventually(lambda: server.poll() is not None or client.get("/healthz").is_success)
        assert server.poll() is None, "the service exited"
        yield client


def admin_key(command, name, **options):
    create = [*command, "keys", "create", name, "--role", "admin"]
    return subprocess.check_output(create, text=True, **options).removesuffix("\n")


def judged(client, post_id):
    def settled():
        post = client.get(f"/v1/posts/{post_id}").json()
        return post["status"] != "pending" and post

    return eventually(settled)
