"""Uvicorn, with the limits on connections that it lacks."""

import asyncio
import logging
import os
import socket
import sys
import threading
from contextlib import suppress
from http import HTTPStatus
from typing import ClassVar

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MOST_CONNECTIONS = 900  # a process may often have only 1,024 files open
_HEAD_SECONDS = 10
_ANSWER_SECONDS = 60
_HEAD_BYTES = 64 * 1024
_DISCARD_SECONDS = 0.002  # between reads of a refused body, for each open connection
_MOST_HEADERS = 200
_MOST_PIPELINED = 16
_LAST_REQUESTS_SECONDS = 4
_STOPPING_SECONDS = 8  # Docker kills a container after ten
# A thread waits this long for the interpreter after each system call, while another computes.
_SWITCH_SECONDS = 0.0005

logger = logging.getLogger(__name__)


def run_server(app: ASGIApp, host: str, port: int) -> None:
    sys.setswitchinterval(_SWITCH_SECONDS)
    with suppress(KeyboardInterrupt):
        _Server(config(app, host, port)).run()


def config(app: ASGIApp, host: str, port: int) -> uvicorn.Config:
    # An access log would record whatever callers put in a path or a query.
    return uvicorn.Config(
        app, host, port, http=_Connection, ws="none", access_log=False, log_config=None
    )


class _Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        def give_up() -> None:
            # As safe as a kill: what was accepted is committed, and a leased batch is tried again.
            logger.warning("stopping with work unfinished, after %d s", _STOPPING_SECONDS)
            os._exit(0)

        timer = threading.Timer(_STOPPING_SECONDS, give_up)
        timer.daemon = True
        timer.start()
        await super().shutdown(sockets)


class _Connection(HttpToolsProtocol):
    # Those that wait for their client and not for us, the longest first, each with its timer.
    _stalled: ClassVar[dict["_Connection", asyncio.TimerHandle | None]] = {}
    _discarding = False  # the rest of a body whose request has been answered
    _unparsed = 0  # bytes of an unfinished head or trailer, which the parser keeps

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._wait_for_client(_HEAD_SECONDS)
        if len(self.connections) > MOST_CONNECTIONS:
            next(iter(self._stalled))._drop(HTTPStatus.SERVICE_UNAVAILABLE)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._stop_waiting()

    def data_received(self, data: bytes | memoryview) -> None:
        self._unparsed += len(data)
        super().data_received(data)
        if self._unparsed > _HEAD_BYTES:
            self._drop(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE)
        elif self._discarding:
            # Many clients read no answer until they have sent it all, so it cannot just be cut off.
            self.flow.pause_reading()
            self.loop.call_later(_DISCARD_SECONDS * len(self.connections), self._read_on)

    def on_message_begin(self) -> None:
        if len(self.pipeline) >= _MOST_PIPELINED:
            raise ValueError  # the parser then answers 400
        super().on_message_begin()

    def on_header(self, name: bytes, value: bytes) -> None:
        if len(self.headers) >= _MOST_HEADERS:
            raise ValueError
        super().on_header(name, value)

    def on_headers_complete(self) -> None:
        self._unparsed = 0
        self._wait_for_client(None)  # the application times the body, and words that refusal
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._unparsed = 0
        self._discarding = self.cycle.response_complete
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._discarding = False
        if not (self.cycle.response_complete or self.flow.write_paused):
            self._stop_waiting()
        super().on_message_complete()

    def on_response_complete(self) -> None:
        if not self.pipeline:
            self.cycle.body.clear()
            self._wait_for_client(_HEAD_SECONDS)
        super().on_response_complete()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._wait_for_client(_ANSWER_SECONDS)

    def resume_writing(self) -> None:
        super().resume_writing()
        if not self.cycle.response_complete:
            self._stop_waiting()

    def shutdown(self) -> None:
        """A request that is cut off looks abandoned to its route, which then stops."""
        super().shutdown()
        self.loop.call_later(_LAST_REQUESTS_SECONDS, self._drop, HTTPStatus.SERVICE_UNAVAILABLE)

    def _read_on(self) -> None:
        if not self.transport.is_closing():
            self.flow.resume_reading()

    def _wait_for_client(self, seconds: float | None) -> None:
        self._stop_waiting()
        timer = seconds and self.loop.call_later(seconds, self._drop, HTTPStatus.REQUEST_TIMEOUT)
        self._stalled[self] = timer or None

    def _stop_waiting(self) -> None:
        if timer := self._stalled.pop(self, None):
            timer.cancel()

    def _drop(self, status: HTTPStatus) -> None:
        self._stop_waiting()
        # Unless a request is owed an answer, a client could take one for that of its next.
        owed = self._unparsed or not (self.cycle and self.cycle.response_started)
        if owed and not self.transport.is_closing():
            head = f"HTTP/1.1 {status.value} {status.phrase}\r\nretry-after: 1\r\n"
            self.transport.write(f"{head}content-length: 0\r\nconnection: close\r\n\r\n".encode())
        if self.cycle:
            self.cycle.disconnected = True
        self.transport.abort()
