"""A local server that plays a platform, and the service connected to it."""

import asyncio
import json
import threading
from collections import defaultdict
from contextlib import contextmanager
from types import SimpleNamespace

import uvicorn
from aiohttp import web
from fastapi.testclient import TestClient

from moderation.settings import Settings
from moderation.store import schema
from moderation.web.app import create_app
from tests.support.servers import eventually, free_port

HANG = object()


def _is_to(call, end):
    """`end` may start with a method, as in "GET /me"."""
    method, _, path = end.rpartition(" ")
    return call.path.endswith(path) and method in ("", call.method)


class StandIn:
    """`answers` gives the JSON for each end of a path; `once` queues what to answer before that."""

    def __init__(self, answers):
        self.url = f"http://127.0.0.1:{free_port()}"
        self.answers, self.once, self.calls = answers, defaultdict(list), []
        self.down = False
        self.loop = asyncio.new_event_loop()

    def received(self, end, count=1):
        """The calls to a path, once there are that many."""

        def found():
            calls = [call for call in self.calls if _is_to(call, end)]
            return len(calls) >= count and [calls]

        return eventually(found, 30)[0]

    def run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop).result(30)

    async def handle(self, request):
        raw, is_json = (
            await request.read() if request.content_type != "multipart/form-data" else b"",
            "json" in request.content_type,
        )
        body = json.loads(raw) if is_json and raw else {**request.query, **await request.post()}
        call = SimpleNamespace(
            method=request.method, path=request.path, body=body, raw=raw, headers=request.headers
        )
        self.calls.append(call)
        end = next((end for end in self.answers if _is_to(call, end)), None)
        if self.down or end is None:
            return web.json_response({}, status=503 if self.down else 404)
        answer = self.once[end].pop(0) if self.once[end] else self.answers[end]
        if answer is HANG:
            await asyncio.sleep(60)
        answer = await answer(request) if callable(answer) else answer
        if isinstance(answer, web.StreamResponse):
            return answer
        status, content, *headers = answer if isinstance(answer, tuple) else (200, answer)
        # discord.py takes a content type with a charset for plain text.
        headers = {"Content-Type": "application/json", **dict(*headers)}
        return web.Response(body=json.dumps(content).encode(), status=status, headers=headers)


@contextmanager
def stand_in(answers):
    server = StandIn(answers)
    thread = threading.Thread(target=server.loop.run_forever, daemon=True)
    thread.start()

    async def start():
        runner = web.ServerRunner(
            web.Server(server.handle, handler_cancellation=True), shutdown_timeout=0.1
        )
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", int(server.url.rpartition(":")[2])).start()
        return runner

    runner = server.run(start())
    try:
        yield server
    finally:
        server.run(runner.cleanup())
        server.loop.call_soon_threadsafe(server.loop.stop)
        thread.join()
        server.loop.close()


def connected_as(**connection):
    quick = {"queue": {"lease_seconds": 3}, "review": {"undo_seconds": 0}}
    return Settings(connections={"ours": connection}, **quick)


def serving(settings, database, moderator):
    return TestClient(create_app(settings, database, moderator), "https://testserver")


@contextmanager
def listening(app, port):
    """In this process, so that a test can make it slow or full."""
    server = uvicorn.Server(uvicorn.Config(app, port=port, log_config=None, ws="none"))
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        eventually(lambda: server.started)
        yield
    finally:
        server.should_exit = True
        thread.join()


def revisions(database, names=False):
    table = schema.revisions
    with database.reading() as db:
        return db.execute(table.select().filter_by(is_name=names).order_by(table.c.id)).all()


def texts(database):
    return [row.text for row in revisions(database)]


def deliveries(database, task, status, count=1):
    """Those of a task, once that many have this status."""

    def found():
        table = schema.deliveries
        with database.reading() as db:
            query = table.select().where(table.c.task == task, table.c.status == status)
            rows = db.execute(query).all()
        return len(rows) >= count and rows

    return eventually(found, 30)
