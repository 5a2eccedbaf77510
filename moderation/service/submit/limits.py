"""Say "later" to a key that sends too fast, and to a sender that has too much waiting."""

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
_SENDERS_SHARE = 9
_MOST_LISTED = 1000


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
    """A flood leaves room for its sender's other communities, and for the other senders.

    One sender's community may fill as much as stays free, and the sender nine times as much.
    """

    def __init__(self, database: Database, most: int) -> None:
        self._database = database
        self._most = most
        self._by_sender: Counter[str] = Counter()
        self._by_community: Counter[tuple[str, str]] = Counter()
        self._counted_at = -math.inf
        self._lock = threading.Lock()

    def admit(self, sender: str, posts: Sequence[Submission]) -> None:
        if not posts:
            return
        places = [(sender, post.community) for post in posts]
        with self._lock:
            if time.monotonic() - self._counted_at > _RECOUNT_SECONDS:
                self._recount()
            free = self._most - self._by_sender.total()
            fullest = max(self._by_community[place] for place in places)
            if fullest >= free or self._by_sender[sender] >= _SENDERS_SHARE * free:
                message = "too many posts are waiting to be judged; none of these was stored"
                raise BacklogFullError(message, _RETRY_SECONDS)
            self._by_community.update(places)
            self._by_sender[sender] += len(posts)

    def _recount(self) -> None:
        # A sender can invent a community for each post, so the smallest are not listed.
        least = self._most // _MOST_LISTED
        with self._database.reading() as db:
            self._by_sender = Counter(judge_queue.waiting_by_sender(db))
            self._by_community = Counter(judge_queue.waiting_by_community(db, least))
        self._counted_at = time.monotonic()
