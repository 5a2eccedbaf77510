"""The one policy in force, as a process sees it.

It lives in the database. A process that finds the configuration file changed puts the file's
policy there, as the console and the API do with theirs.
"""

import logging
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime

from moderation.detect.moderator import Moderator
from moderation.domain.errors import ConfigError
from moderation.domain.messages import Message, about, message_of
from moderation.domain.policy import ListFiles, Policy, digest
from moderation.domain.saved_policy import SavedPolicy, Source
from moderation.service.models.live import ActiveModels, LiveModels
from moderation.service.policy.file import Offer, PolicyFile
from moderation.store.database import Database, Transaction
from moderation.store.policy import policies
from moderation.store.policy.policies import Mark

EMPTY = Message("it is empty; to return to the defaults, write [policy] in it")
_SAVING_SECONDS = 0.2
_CLOCK_TICK = 0.02  # a file's times come from a coarser clock

logger = logging.getLogger(__name__)


class LivePolicy:
    def __init__(
        self, moderator: Moderator, database: Database, rewrites_file: bool = True
    ) -> None:
        self.file = PolicyFile()
        self._rewrites_file = rewrites_file
        self.problem: str | None = None  # why the file as it stands is refused
        self.in_file: Policy | None = None
        self.vet = moderator.vet
        self._configured = moderator.policy
        self._models = LiveModels(moderator, database)
        self._database = database
        self._saved: SavedPolicy | None = None
        self._seen: object = None
        self._lock = threading.RLock()

    def moderator(self) -> Moderator:
        return self._models.in_force(self.policy())

    def active_models(self) -> ActiveModels:
        return self._models.active_models(self.policy())

    def policy(self) -> Policy:
        return self.saved().policy

    def saved(self) -> SavedPolicy:
        """The file and the database are asked at every call, so no change is missed."""
        with self._lock:
            if self.file.state() != self._seen:
                # An editor may empty or remove the file for a moment while it saves.
                time.sleep(0 if self._seen is None else _SAVING_SECONDS)
                with self._database.writing() as db:
                    policies.lock(db)
                    seen = self._take_up_file(db)
                self._seen = seen
            with self._database.reading() as db:
                saved = self._latest(db)
            assert saved, "taking up the file leaves a policy in the database"
            return saved

    def replace(
        self, change: Callable[[SavedPolicy], tuple[Policy, str | None]], source: Source, actor: str
    ) -> SavedPolicy:
        """`change` gives the new policy and its text. No other change can come between."""
        with self._lock:
            self.saved()
            with self._database.writing() as db:
                policies.lock(db)
                old = self._latest(db) or self.saved()
                policy, text = change(old)
                if policy.written() != old.policy.written() or text not in (None, old.text):
                    mark = policies.mark_of(db, old.number)
                    # A broken file is someone's unfinished edit.
                    if self._rewrites_file and not self.problem and self.file.write(policy):
                        mark = _mark(policy)
                    policies.add(db, policy, text, source, actor, mark, datetime.now(UTC))
            return self.saved()

    def _latest(self, db: Transaction) -> SavedPolicy | None:
        number = policies.latest_number(db)
        if number and not (self._saved and self._saved.number == number):
            self._saved = policies.find(db, number)
            logger.info("policy %s is in force", self._saved and self._saved.policy.version)
        return self._saved if number else None

    def _take_up_file(self, db: Transaction) -> object:
        """Returns the state of the file that it read."""
        now, seen, latest = datetime.now(UTC), self.file.state(), self._latest(db)
        try:
            offer, self.problem = self._offer(latest), None
        except ConfigError as error:
            offer, self.problem = None, message_of(error)
            logger.error("%s; the last good policy stays in force", self.problem)
        if latest is None:
            policy = offer.policy if offer and offer.policy else self._configured
            source = Source.FILE if policy.written() else Source.DEFAULTS
            policies.add(db, policy, None, source, "", _mark(policy), now)
        elif offer and offer.policy:
            _adopt(db, offer.policy, offer.changed_at, latest, now)
        return seen

    def _offer(self, latest: SavedPolicy | None) -> Offer | None:
        """A process that starts with no policy of its own leaves the one in force alone."""
        offer = self.file.read()
        if offer is None:
            is_own = self._seen is None and self._configured.written()
            return Offer(self._configured, False, time.time()) if is_own else None
        if offer.is_empty and latest and latest.policy.written():
            raise ConfigError(about(self.file.path, EMPTY))
        if offer.policy:
            self.vet(offer.policy)
        was_deleted = offer.policy is None and self.in_file is not None
        self.in_file = offer.policy
        return offer._replace(policy=Policy()) if was_deleted else offer


def _adopt(
    db: Transaction, policy: Policy, changed_at: float, latest: SavedPolicy, now: datetime
) -> None:
    mark, last = _mark(policy), policies.mark_of(db, latest.number)
    is_old = latest.saved_at and changed_at + _CLOCK_TICK < latest.saved_at.timestamp()
    if mark == last or (is_old and policies.was_taken_up(db, mark)):
        return  # nobody has changed its policy, or it is a copy that has been left behind
    text = None
    if mark.values == last.values:  # only a list has changed, so what was saved since stays
        lists = merged_lists(latest.policy.list_files, policy.list_files)
        policy, text = latest.policy.with_lists(lists), latest.text
    if policy.version == latest.policy.version:
        policies.set_mark(db, latest.number, mark)
    else:
        policies.add(db, policy, text, Source.FILE, "", mark, now)


def merged_lists(older: ListFiles, newer: ListFiles) -> ListFiles:
    return {key: older.get(key, {}) | newer.get(key, {}) for key in {*older, *newer}}


def _mark(policy: Policy) -> Mark:
    return Mark(digest(policy.written()), digest(policy.list_files))


def policy_in_force(database: Database, configured: Policy) -> Policy:
    """For a command that changes nothing."""
    with database.reading() as db:
        number = policies.latest_number(db)
        saved = policies.find(db, number) if number else None
    return saved.policy if saved else configured
