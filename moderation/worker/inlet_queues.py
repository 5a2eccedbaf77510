"""Queues of plain JSON on Redis and RabbitMQ, which give up a message only when told to."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, Protocol, cast

import redis
from celery import Celery
from kombu.entity import Queue
from kombu.messaging import Consumer, Producer

_AT_ONCE = 200
_LOCK_SECONDS = 45


class Done(NamedTuple):
    """A message leaves its queue, and may put something in another as it does."""

    queue: str | None = None
    body: bytes | str = b""


# For each message, oldest first, whether it is done; one that is not keeps its place.
Sort = Callable[[Sequence[bytes]], Sequence[Done | None]]


class Queues(Protocol):
    def take(self, name: str, sort: Sort) -> Sequence[Done | None]:
        """Sort the oldest messages, without waiting for any."""

    def peek(self, name: str) -> Iterator[bytes]:
        """All of them, oldest first. They keep their places."""


class _Redis:
    """kombu cannot read a list of plain JSON, and forgets what it has popped if it crashes."""

    def __init__(self, client: redis.Redis) -> None:
        self._client = client

    def take(self, name: str, sort: Sort) -> Sequence[Done | None]:
        if not self._client.exists(name):
            return []
        with self._client.lock(f"{name}.lock", _LOCK_SECONDS, blocking_timeout=5) as lock:
            newest_first: Any = self._client.lrange(name, -_AT_ONCE, -1)
            sorted_as = sort(bodies := newest_first[::-1])
            lock.reacquire()
            with self._client.pipeline() as together:
                for body, done in zip(bodies, sorted_as, strict=True):
                    if done is not None:
                        if done.queue:
                            together.lpush(done.queue, done.body)
                        together.lrem(name, -1, body)
                together.execute()
        return sorted_as

    def peek(self, name: str) -> Iterator[bytes]:
        last = -1
        while newest_first := cast(
            list[bytes], self._client.lrange(name, last - _AT_ONCE + 1, last)
        ):
            yield from reversed(newest_first)
            last -= _AT_ONCE


class _RabbitMq:
    """The busy queue is pushed to us. The others are asked, so we know when one is empty."""

    def __init__(self, connection: Any, busy: str, others: Sequence[str]) -> None:
        self._connection = connection
        self._busy = busy
        self._channel = connection.ensure_connection(max_retries=0).channel()
        self._unacknowledged: dict[str, list[Any]] = {name: [] for name in (busy, *others)}
        for name in others:
            Queue(name)(self._channel).declare()
        arrived = self._unacknowledged[busy].append
        Consumer(
            self._channel, [Queue(busy)], on_message=arrived, prefetch_count=_AT_ONCE
        ).consume()

    def take(self, name: str, sort: Sort) -> Sequence[Done | None]:
        messages = self._unacknowledged[name]
        with suppress(TimeoutError):
            while len(messages) < _AT_ONCE:
                if name == self._busy:
                    self._connection.drain_events(timeout=0.001)
                elif message := Queue(name)(self._channel).get():
                    messages.append(message)
                else:
                    break
        # More can arrive while we publish.
        taken, messages[:] = messages[:], []
        sorted_as = sort([message.body for message in taken]) if taken else []
        for message, done in zip(taken, sorted_as, strict=True):
            if done is None:
                messages.append(message)
                continue
            if done.queue:
                Producer(self._channel).publish(
                    done.body, routing_key=done.queue, content_type="application/json"
                )
            message.ack()
        return sorted_as

    def peek(self, name: str) -> Iterator[bytes]:
        with self._connection.channel() as channel:  # closing it puts them back
            while message := Queue(name)(channel).get():
                yield message.body


@contextmanager
def opened(app: Celery, url: str, busy: str, others: Sequence[str]) -> Iterator[Queues]:
    if url.startswith("amqp"):
        with app.connection_for_write() as connection:
            yield _RabbitMq(connection, busy, others)
    else:
        with redis.Redis.from_url(url, socket_timeout=5) as client:
            yield _Redis(client)
