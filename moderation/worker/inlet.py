"""Take posts from a queue on the broker, and give up each message only once it is stored."""

import base64
import json
import logging
import threading
import time
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from pydantic import ValidationError

from moderation.domain.bodies import NewPost
from moderation.domain.callers import Source
from moderation.domain.errors import BacklogFullError, ConfigError, cause_of
from moderation.domain.posts import Submission
from moderation.domain.validation import describe_errors
from moderation.service.submit.intake import Intake
from moderation.settings import Settings
from moderation.worker.broker import WAKE_UPS, celery_app
from moderation.worker.inlet_queues import Done, Queues, opened

_LONGEST_MESSAGE = 1 << 20
_IDLE_SECONDS = 0.05
_HELD_QUEUES = 32  # a fixed number, since a sender can invent a community for each post
_SENDER = Source(name="inlet")
_Hold = str | tuple[str, ...]  # a community, or one of its posts

logger = logging.getLogger(__name__)


class Inlet:
    """A community whose backlog is full waits in a queue aside, so that it holds up no other.

    So does a post whose pictures find no room, with its edits, and it holds up no other post.
    """

    def __init__(self, settings: Settings) -> None:
        if not (settings.inlet and settings.broker_url):
            raise ConfigError("inlet: it needs a broker; set MODERATION_BROKER_URL")
        if settings.inlet == WAKE_UPS:
            raise ConfigError(f"inlet: {WAKE_UPS!r} is the workers' own queue; name another")
        self._name = settings.inlet
        self._dead, held = f"{self._name}.dead", f"{self._name}.held"
        self._held = [held, *(f"{held}.{number}" for number in range(1, _HELD_QUEUES))]
        # By queue. Their new posts go behind those in it, or an edit could overtake its post.
        self._on_hold: defaultdict[str, set[_Hold]] = defaultdict(set)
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
        while not stopping.is_set():
            try:
                with opened(self._app, self._url, self._name, (*self._held, self._dead)) as queues:
                    self._take(queues, intake, stopping)
            except Exception as error:
                logger.warning("the inlet waits: %s", cause_of(error))
                stopping.wait(self._retry_seconds)

    def _take(self, queues: Queues, intake: Intake, stopping: threading.Event) -> None:
        for name in self._held - self._on_hold.keys():
            self._on_hold[name] = _holds_in(queues.peek(name), stopping)
        retry_at = dict.fromkeys(self._held, 0.0)
        while not stopping.is_set():
            moved = False
            for name in [name for name, at in retry_at.items() if time.monotonic() >= at]:
                held = queues.take(name, partial(self._sort, intake, were_held=True))
                if not held:
                    self._on_hold[name].clear()
                if any(held):
                    moved = True
                else:
                    retry_at[name] = time.monotonic() + self._retry_seconds
            if not (queues.take(self._name, partial(self._sort, intake, were_held=False)) or moved):
                stopping.wait(_IDLE_SECONDS)

    def _sort(
        self, intake: Intake, bodies: Sequence[bytes], *, were_held: bool
    ) -> list[Done | None]:
        read = list(map(_read, bodies))
        waiting = set() if were_held else set().union(*self._on_hold.values())
        posts = [p for p in read if isinstance(p, Submission) and not _is_held(p, waiting)]
        refused = _submit(intake, posts)
        for hold in refused:
            self._on_hold[self._queue_of(hold if isinstance(hold, str) else hold[0])].add(hold)
        waiting |= refused
        if malformed := sum(isinstance(each, str) for each in read):
            logger.warning("%d malformed messages go to %s", malformed, self._dead)

        def sorted_as(body: bytes, post: Submission | str) -> Done | None:
            if isinstance(post, str):
                return Done(self._dead, _letter(body, post))
            if not _is_held(post, waiting):
                return Done()
            return None if were_held else Done(self._queue_of(post.community), body)

        return list(map(sorted_as, bodies, read))

    def _queue_of(self, community: str) -> str:
        return self._held[zlib.crc32(community.encode()) % _HELD_QUEUES]


def _holds_in(bodies: Iterable[bytes], stopping: threading.Event) -> set[_Hold]:
    """Of the messages that an earlier run has left."""
    holds: set[_Hold] = set()
    for post in map(_read, bodies):
        if stopping.is_set():
            break
        if isinstance(post, Submission) and not _is_held(post, holds):
            holds.add(_identity(post) if post.attachments else post.community)
    return holds


def _submit(intake: Intake, posts: Sequence[Submission]) -> set[_Hold]:
    """Returns what was refused."""
    with suppress(BacklogFullError):
        intake.submit(_SENDER, posts)
        return set()
    full = {post.community for post in posts if post.attachments}
    full = {community for community in full if intake.pictures.is_full(_SENDER.sender, community)}
    refused: set[_Hold] = {_identity(p) for p in posts if p.attachments and p.community in full}
    by_community: defaultdict[str, list[Submission]] = defaultdict(list)
    for post in posts:
        if not _is_held(post, refused):
            by_community[post.community].append(post)
    for community, own in by_community.items():
        try:
            intake.submit(_SENDER, own)
        except BacklogFullError:
            refused.add(community)
    return refused


def _is_held(post: Submission, holds: set[_Hold]) -> bool:
    return bool(holds) and (post.community in holds or _identity(post) in holds)


def _identity(post: Submission) -> tuple[str, ...]:
    """A post with no id of its platform's has no edits, and is known by its pictures."""
    if post.external_id is None:
        return post.community, post.picture_keys
    return post.community, post.channel, post.external_id


def _read(body: bytes) -> Submission | str:
    """The post, or why the message holds none."""
    try:
        return _parsed(body).submission()
    except ValidationError as error:
        return describe_errors(error.errors())
    except (ValueError, RecursionError):
        return "it is not JSON in UTF-8, of at most 1 MB"


def _parsed(body: bytes) -> NewPost:
    sent = json.loads(body if len(body) <= _LONGEST_MESSAGE else b"")
    # On Redis, kombu wraps what it publishes.
    if isinstance(sent, dict) and sent.keys() >= {"body", "properties"}:
        sent = json.loads(base64.b64decode(str(sent["body"])))
    return NewPost.model_validate(sent)


def _letter(body: bytes | str, cause: str) -> str:
    text = body if isinstance(body, str) else body.decode(errors="backslashreplace")
    return json.dumps({"cause": cause, "message": text})
