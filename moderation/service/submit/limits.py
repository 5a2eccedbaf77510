"""Say "later" to a key that sends too fast, and to a community that has too much waiting."""

import math
import threading
import time
from collections import Counter
from collections.abc import Sequence

from moderation.domain.callers import Caller
from moderation.domain.errors import BacklogFullError, TooSoonError
from moderation.domain.posts import Submission
from moderation.store.database import Database
from moderation.store.judge import judge_queue

_RECOUNT_SECONDS = 2
_RETRY_SECONDS = 5


class RateLimiter:
    """Each key's posts in the present minute, as this process has seen them."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._minute = 0.0
        self._used: Counter[int] = Counter()
        self._lock = threading.Lock()

    def charge(self, caller: Caller, posts: int) -> None:
        minute, seconds = divmod(time.time(), 60)
        with self._lock:
            if minute != self._minute:
                self._minute, self._used = minute, Counter()
            if self._used[caller.id] + posts > self._most:
                message = f"a key may send {self._most:,} posts or requests a minute"
                raise TooSoonError(message, math.ceil(60 - seconds))
            self._used[caller.id] += posts


class Backlog:
    """A community may fill only as much as stays free, so a flood leaves room for the others."""

    def __init__(self, database: Database, most: int) -> None:
        self._database = database
        self._most = most
        self._waiting: Counter[str] = Counter()
        self._total = 0
        self._counted_at = -math.inf
        self._lock = threading.Lock()

    def admit(self, posts: Sequence[Submission]) -> None:
        with self._lock:
            if posts and time.monotonic() - self._counted_at > _RECOUNT_SECONDS:
                with self._database.reading() as db:
                    self._waiting = Counter(judge_queue.waiting_by_community(db))
                self._total, self._counted_at = self._waiting.total(), time.monotonic()
            if any(self._waiting[post.community] >= self._most - self._total for post in posts):
                message = "too many posts are waiting to be judged; none of these was stored"
                raise BacklogFullError(message, _RETRY_SECONDS)
            self._waiting.update(post.community for post in posts)
            self._total += len(posts)
