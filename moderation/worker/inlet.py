"""Take posts from a queue on the broker, and give up each message only once it is stored."""

import base64
import json
import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import redis
from kombu.entity import Queue
from kombu.messaging import Consumer, Producer
from pydantic import ValidationError

from moderation.domain.bodies import NewPost
from moderation.domain.callers import Grant, Role
from moderation.domain.errors import ConfigError, cause_of
from moderation.domain.validation import describe_errors
from moderation.service.submit.intake import Intake
from moderation.settings import Settings
from moderation.worker.broker import WAKE_UPS, celery_app

_AT_ONCE = 200
_LONGEST_MESSAGE = 1 << 20
_LOCK_SECONDS = 45
_IDLE_SECONDS = 0.05
_Store = Callable[[Sequence[bytes]], list[str]]

logger = logging.getLogger(__name__)


class Inlet:
    def __init__(self, settings: Settings) -> None:
        if not (settings.inlet and settings.broker_url):
            raise ConfigError("inlet: it needs a broker; set MODERATION_BROKER_URL")
        if settings.inlet == WAKE_UPS:
            raise ConfigError(f"inlet: {WAKE_UPS!r} is the workers' own queue; name another")
        self._name, self._dead = settings.inlet, f"{settings.inlet}.dead"
        self._url = settings.broker_url.get_secret_value()
        self._retry_seconds = settings.queue.sweep_seconds
        self._app = celery_app(settings)

    @contextmanager
    def open(self, intake: Intake) -> Iterator[None]:
        stopping = threading.Event()
        thread = threading.Thread(target=self._run, args=(intake, stopping), daemon=True)
        thread.start()
        try:
            yield
        finally:
            stopping.set()
            thread.join()

    def _run(self, intake: Intake, stopping: threading.Event) -> None:
        take = self._from_rabbitmq if self._url.startswith("amqp") else self._from_redis
        while not stopping.is_set():
            try:
                take(lambda bodies: self._store(bodies, intake), stopping)
            except Exception as error:
                logger.warning("the inlet waits: %s", cause_of(error))
                stopping.wait(self._retry_seconds)

    def _from_rabbitmq(self, store: _Store, stopping: threading.Event) -> None:
        messages: list[Any] = []
        with self._app.connection_for_write() as connection:
            channel = connection.ensure_connection(max_retries=0).channel()
            Queue(self._dead)(channel).declare()
            consumer = Consumer(
                channel,
                [Queue(self._name)],
                on_message=messages.append,
                prefetch_count=_AT_ONCE,
            )
            consumer.consume()
            while not stopping.is_set():
                with suppress(TimeoutError):
                    while len(messages) < _AT_ONCE:
                        connection.drain_events(timeout=0.001 if messages else _IDLE_SECONDS)
                taken, messages[:] = messages[:], []
                for letter in store([message.body for message in taken]):
                    Producer(channel).publish(
                        letter, routing_key=self._dead, content_type="application/json"
                    )
                if taken:
                    taken[-1].ack(multiple=True)

    def _from_redis(self, store: _Store, stopping: threading.Event) -> None:
        """kombu cannot read a list of plain JSON, and forgets what it has popped if it crashes."""
        with redis.Redis.from_url(self._url, socket_timeout=5) as client:
            while not stopping.is_set():
                if not client.exists(self._name):
                    stopping.wait(_IDLE_SECONDS)
                    continue
                with client.lock(f"{self._name}.lock", _LOCK_SECONDS, blocking_timeout=5) as lock:
                    bodies: Any = client.lrange(self._name, -_AT_ONCE, -1)
                    letters = store(bodies[::-1])
                    lock.reacquire()
                    with client.pipeline() as both:
                        for letter in letters:
                            both.lpush(self._dead, letter)
                        for body in bodies:
                            both.lrem(self._name, -1, body)
                        both.execute()

    def _store(self, bodies: Sequence[bytes], intake: Intake) -> list[str]:
        """Returns a dead letter for each malformed message."""
        posts, letters = [], []
        for body in bodies:
            try:
                posts.append(_parsed(body).submission())
            except ValidationError as error:
                letters.append(_letter(body, describe_errors(error.errors())))
            except (ValueError, RecursionError):
                letters.append(_letter(body, "it is not JSON in UTF-8, of at most 1 MB"))
        intake.submit(Grant(role=Role.PLATFORM), posts)
        if letters:
            logger.warning("%d malformed messages go to %s", len(letters), self._dead)
        return letters


def _parsed(body: bytes) -> NewPost:
    sent = json.loads(body if len(body) <= _LONGEST_MESSAGE else b"")
    # On Redis, kombu wraps what it publishes.
    if isinstance(sent, dict) and sent.keys() >= {"body", "properties"}:
        sent = json.loads(base64.b64decode(str(sent["body"])))
    return NewPost.model_validate(sent)


def _letter(body: bytes | str, cause: str) -> str:
    text = body if isinstance(body, str) else body.decode(errors="backslashreplace")
    return json.dumps({"cause": cause, "message": text})
