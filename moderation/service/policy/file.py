"""The policy in the configuration file: see when it changes, read it, and write it back."""

import logging
import os
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from moderation.domain.errors import ConfigError
from moderation.domain.messages import message_of
from moderation.domain.policy import Policy
from moderation.service.policy.toml import rewritten
from moderation.settings import config_path, parse_settings, read_text, with_list_files

logger = logging.getLogger(__name__)


class Offer(NamedTuple):
    policy: Policy | None  # None if the file says nothing of one
    is_empty: bool
    changed_at: float


class PolicyFile:
    def __init__(self) -> None:
        self.path: Path | None = None
        self._named: set[tuple[str, str]] = set()
        self._lists: list[Path] = []

    def state(self) -> object:
        """It differs whenever the policy may. Taking it costs microseconds."""
        try:
            return self._text(), list(map(_changed_at, self._lists))
        except ConfigError as error:
            return message_of(error)

    def read(self) -> Offer | None:
        """None if there is no file. One that has been found must stay."""
        if (text := self._text()) is None or self.path is None:
            return None
        settings = parse_settings(text, self.path)
        self._named = settings.policy.files_named
        self._lists = [self.path.parent / name for _, name in self._named]
        changed_at = max(map(_changed_at, [self.path, *self._lists]))
        if any(name.upper().startswith("MODERATION_POLICY") for name in os.environ):
            changed_at = time.time()  # variables have no date
        given = "policy" in settings.model_fields_set
        policy = with_list_files(settings.policy, self.path.parent) if given else None
        return Offer(policy, not text.strip(), changed_at)

    def write(self, policy: Policy) -> bool:
        """Whether it could. The rest of the file, and its comments, stay as they are."""
        if self.path is None or not os.access(self.path, os.W_OK):
            return False
        try:
            # An earlier policy may name a list that is gone, and then nothing would start.
            if policy.files_named - self._named:
                with_list_files(policy.with_lists({}), self.path.parent)
            path = self.path.resolve()
            _replace(path, rewritten(read_text(path), policy.written()))
        except (OSError, ConfigError) as error:
            logger.warning("%s keeps its old policy (%s)", self.path, type(error).__name__)
            return False
        return True

    def _text(self) -> str | None:
        self.path = self.path or config_path()
        return read_text(self.path) if self.path else None


def _changed_at(path: Path) -> float:
    """Copying or moving an old file into place keeps its mtime, and sets its ctime."""
    with suppress(OSError, ValueError):
        found = path.stat()
        return max(found.st_mtime, found.st_ctime)
    return 0


def _replace(path: Path, text: str) -> None:
    """In one step, since other processes read it at any moment."""
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        draft.write_text(text, "utf-8")
        shutil.copymode(path, draft)
        if hasattr(os, "chown"):
            os.chown(draft, path.stat().st_uid, path.stat().st_gid)
        draft.replace(path)
