"""Keep a process's models in step with those that the database names."""

import logging
import threading
from pathlib import Path
from typing import NamedTuple

from moderation.detect.bundle.folder import Bundle
from moderation.detect.bundle.names import MANIFEST
from moderation.detect.moderator import Moderator
from moderation.domain.errors import BundleError, ModerationError, cause_of
from moderation.domain.models import Deployed, Lineup
from moderation.domain.policy import Policy
from moderation.store import models
from moderation.store.database import Database

# Both languages, a disguise and a doubtful word, so that every network runs.
_PROBES = ["you st*pid 1diot", "that was a dumb move", "你就是个煞笔", "明天一起吃饭吧"]

logger = logging.getLogger(__name__)


class Bench(NamedTuple):
    moderator: Moderator
    candidate: Moderator | None = None  # judges in the shadow


class StoredBundle(Bundle):
    def __init__(self, database: Database, model: Deployed) -> None:
        self._database = database
        self._model = model
        super().__init__(Path(f"stored model {model.version}"))

    def _bytes(self, name: str) -> bytes:
        if name == MANIFEST:
            return self._model.manifest.encode()
        with self._database.reading() as connection:
            # A missing file then fails its hash.
            return models.read_file(connection, self.manifest.files.get(name, "")) or b""


def proven(moderator: Moderator, bundle: Bundle) -> Moderator:
    """`moderator` with the bundle's model, once that has judged some texts."""
    try:
        loaded = moderator.using(bundle)
        verdicts = loaded.under(Policy()).check(_PROBES)
    except ModerationError:
        raise
    except Exception as error:
        raise BundleError(
            f"{bundle.folder} is damaged: it cannot be run ({cause_of(error)})"
        ) from None
    if not all(0 <= score <= 1 for verdict in verdicts for score in verdict.scores.values()):
        raise BundleError(f"{bundle.folder} is damaged: its scores are not numbers")
    return loaded


class LiveModels:
    """The database is asked at every call, so the next batch or request has a promoted model."""

    def __init__(self, configured: Moderator, database: Database) -> None:
        self._configured = configured
        self._database = database
        self._loaded: dict[Deployed, Moderator | None] = {}  # None for one that was refused
        self._lock = threading.Lock()

    def in_force(self, policy: Policy) -> Moderator:
        with self._lock:
            return self._in_force(self._lineup(), policy)

    def bench(self, policy: Policy) -> Bench:
        with self._lock:
            lineup = self._lineup()
            candidate = self._load(lineup.candidate, policy) if lineup.candidate else None
            return Bench(self._in_force(lineup, policy), candidate)

    def _lineup(self) -> Lineup:
        with self._database.reading() as connection:
            lineup = models.lineup(connection)
        for gone in self._loaded.keys() - {*lineup.promoted, lineup.candidate}:
            del self._loaded[gone]
        return lineup

    def _in_force(self, lineup: Lineup, policy: Policy) -> Moderator:
        """Where this process cannot run the latest, the one before it stays."""
        for place, model in enumerate(lineup.promoted, start=1):
            if moderator := self._load(model, policy):
                for earlier in lineup.promoted[place:]:
                    self._loaded.pop(earlier, None)
                return moderator
        self._configured = _under(policy, self._configured)
        return self._configured

    def _load(self, model: Deployed, policy: Policy) -> Moderator | None:
        if model not in self._loaded:
            try:
                self._loaded[model] = proven(self._configured, StoredBundle(self._database, model))
                logger.info("model %s is loaded", model.version)
            except BundleError as error:
                self._loaded[model] = None
                logger.error("%s; this process goes on without it", error)
        if moderator := self._loaded[model]:
            self._loaded[model] = _under(policy, moderator)
        return self._loaded[model]


def _under(policy: Policy, moderator: Moderator) -> Moderator:
    return moderator if moderator.policy is policy else moderator.under(policy)
