"""Keep a process's policy in step with the configuration file, and apply it to the live models."""

import logging
import threading
import time
from datetime import UTC, datetime
from pathlib import Path

from moderation.detect.moderator import Moderator
from moderation.domain.errors import ConfigError
from moderation.domain.messages import Message, about, message_of
from moderation.domain.policy import Policy
from moderation.service.models.live import ActiveModels, LiveModels
from moderation.settings import config_path, parse_settings, read_text
from moderation.store.database import Database
from moderation.store.policy import policies

_SAVING_SECONDS = 0.2

logger = logging.getLogger(__name__)


class LivePolicy:
    def __init__(self, moderator: Moderator, database: Database) -> None:
        self.problem: str | None = None  # why the file as it stands is refused
        self._policy = moderator.policy
        self._vet = moderator.vet
        self._models = LiveModels(moderator, database)
        self._database = database
        self.path: Path | None = None
        self._seen: tuple[str | None, str | None] | None = None
        self._lock = threading.Lock()

    def moderator(self) -> Moderator:
        return self._models.in_force(self.policy())

    def active_models(self) -> ActiveModels:
        return self._models.active_models(self.policy())

    def policy(self) -> Policy:
        """The file is read at every call: that takes microseconds, and no change is missed."""
        with self._lock:
            if self._read() != self._seen:
                # An editor may empty or remove the file for a moment while it saves.
                time.sleep(0 if self._seen is None else _SAVING_SECONDS)
                seen = self._read()
                self._adopt(*seen)
                self._seen = seen
            return self._policy

    def _read(self) -> tuple[str | None, str | None]:
        """The file's text, or why it cannot be read. One that has been found must stay."""
        self.path = self.path or config_path()
        try:
            return read_text(self.path) if self.path else None, None
        except ConfigError as error:
            return None, message_of(error)

    def _adopt(self, text: str | None, problem: str | None) -> None:
        policy = self._policy
        try:
            if text is not None:
                saved = parse_settings(text, self.path).policy
                self._vet(saved)
                policy = saved
        except ConfigError as error:
            problem = message_of(error)
        with self._database.writing() as db:
            # This process may never have seen the last good file.
            last_good = policies.latest_policy(db) or self._policy
            if text is not None and not text.strip() and policy.version != last_good.version:
                emptied = Message("it is empty; to return to the defaults, write [policy] in it")
                problem = about(self.path, emptied)
            if problem:
                policy = last_good
                logger.error("%s; policy %s stays in force", problem, policy.version)
            else:
                policies.note_policy(db, policy, datetime.now(UTC))
                logger.info("policy %s is in force", policy.version)
        self._policy, self.problem = policy, problem
