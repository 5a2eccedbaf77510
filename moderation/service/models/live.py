"""Keep a process's models in step with those that the database names."""

import logging
import threading
from pathlib import Path
from typing import NamedTuple

from moderation.detect.bundle.folder import Bundle
from moderation.detect.bundle.names import MANIFEST
from moderation.detect.moderator import Moderator
from moderation.domain.errors import BundleError, ModerationError, cause_of
from moderation.domain.models import DeployedModel, Deployments
from moderation.domain.policy import Policy
from moderation.store.database import Database
from moderation.store.models import bundles

# Both languages, a disguise and a doubtful word, so that every network runs.
_PROBES = ["you st*pid 1diot", "that was a dumb move", "你就是个煞笔", "明天一起吃饭吧"]

logger = logging.getLogger(__name__)


class ActiveModels(NamedTuple):
    moderator: Moderator
    candidate: Moderator | None = None  # judges in the shadow


class StoredBundle(Bundle):
    def __init__(self, database: Database, model: DeployedModel) -> None:
        self._database = database
        self._model = model
        super().__init__(Path(f"stored model {model.version}"))

    def _bytes(self, name: str) -> bytes:
        if name == MANIFEST:
            return self._model.manifest.encode()
        with self._database.reading() as db:
            # A missing file then fails its hash.
            return bundles.read_file(db, self.manifest.files.get(name, "")) or b""


def load_checked(moderator: Moderator, bundle: Bundle) -> Moderator:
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
        self._loaded: dict[DeployedModel, Moderator | None] = {}  # None for one that was refused
        self._lock = threading.Lock()

    def in_force(self, policy: Policy) -> Moderator:
        with self._lock:
            return self._in_force(self._deployments(), policy)

    def active_models(self, policy: Policy) -> ActiveModels:
        with self._lock:
            deployments = self._deployments()
            candidate = self._load(deployments.candidate, policy) if deployments.candidate else None
            return ActiveModels(self._in_force(deployments, policy), candidate)

    def _deployments(self) -> Deployments:
        with self._database.reading() as db:
            deployments = bundles.deployments(db)
        for gone in self._loaded.keys() - {*deployments.promoted, deployments.candidate}:
            del self._loaded[gone]
        return deployments

    def _in_force(self, deployments: Deployments, policy: Policy) -> Moderator:
        """Where this process cannot run the latest, the one before it stays."""
        for place, model in enumerate(deployments.promoted, start=1):
            if moderator := self._load(model, policy):
                for earlier in deployments.promoted[place:]:
                    self._loaded.pop(earlier, None)
                return moderator
        self._configured = _under(policy, self._configured)
        return self._configured

    def _load(self, model: DeployedModel, policy: Policy) -> Moderator | None:
        if model not in self._loaded:
            try:
                self._loaded[model] = load_checked(
                    self._configured, StoredBundle(self._database, model)
                )
                logger.info("model %s is loaded", model.version)
            except BundleError as error:
                self._loaded[model] = None
                logger.error("%s; this process goes on without it", error)
        if moderator := self._loaded[model]:
            self._loaded[model] = _under(policy, moderator)
        return self._loaded[model]


def _under(policy: Policy, moderator: Moderator) -> Moderator:
    return moderator if moderator.policy is policy else moderator.under(policy)
