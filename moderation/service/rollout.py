"""Try a bundle in the shadow, promote it, and roll it back."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from moderation.detect.bundle.folder import Bundle
from moderation.detect.moderator import Moderator
from moderation.domain.audit import Entry, Event
from moderation.domain.callers import Communities
from moderation.domain.errors import ConflictError
from moderation.domain.models import Deployed, Disagreement, Lineup, ShadowFigures
from moderation.service.listings import PAGE
from moderation.service.live_models import StoredBundle, proven
from moderation.store import audit, models, shadow
from moderation.store.database import Connection, Database


@dataclass(frozen=True, kw_only=True)
class Status:
    lineup: Lineup
    figures: ShadowFigures | None = None
    disagreements: tuple[Disagreement, ...] = ()  # the newest


def status(
    database: Database, communities: Communities = None, before: int | None = None
) -> Status:
    with database.reading() as connection:
        lineup = models.lineup(connection)
        if lineup.candidate is None:
            return Status(lineup=lineup)
        version = lineup.candidate.version
        return Status(
            lineup=lineup,
            figures=shadow.figures(connection, version, communities),
            disagreements=tuple(shadow.newest(connection, version, communities, before, PAGE)),
        )


class Rollout:
    """`configured` holds the model that is in force while none is promoted."""

    def __init__(self, database: Database, configured: Moderator) -> None:
        self._database = database
        self._configured = configured

    def shadow(self, bundle: Bundle) -> None:
        self._vet(bundle)
        with self._changing() as (connection, lineup):
            self._require_new(bundle.version, lineup)
            models.drop_last(connection, shadow=True)
            models.add(connection, _store(connection, bundle), shadow=True)
            _log(connection, Event.SHADOW, bundle.version)

    def end_shadow(self) -> str:
        with self._changing() as (connection, lineup):
            version = _candidate(lineup).version
            models.drop_last(connection, shadow=True)
            _log(connection, Event.END_SHADOW, version)
        return version

    def promote(self, bundle: Bundle | None = None) -> str:
        """With no bundle, the candidate in the shadow. Returns its version."""
        bundle = bundle or StoredBundle(self._database, _candidate(status(self._database).lineup))
        self._vet(bundle)
        with self._changing() as (connection, lineup):
            self._require_new(bundle.version, lineup)
            if lineup.candidate and lineup.candidate.version == bundle.version:
                models.drop_last(connection, shadow=True)
            models.add(connection, _store(connection, bundle), shadow=False)
            _log(connection, Event.PROMOTE, f"{self._in_force(lineup)} → {bundle.version}")
        return bundle.version

    def roll_back(self) -> str:
        """Returns the version that is in force again."""
        with self._changing() as (connection, lineup):
            if not lineup.promoted:
                raise ConflictError("no model has been promoted, so there is none to roll back")
            earlier = self._in_force(replace(lineup, promoted=lineup.promoted[1:]))
            models.drop_last(connection, shadow=False)
            _log(connection, Event.ROLLBACK, f"{self._in_force(lineup)} → {earlier}")
        return earlier

    def _vet(self, bundle: Bundle) -> None:
        bundle.verify()
        proven(self._configured, bundle)

    def _in_force(self, lineup: Lineup) -> str:
        return lineup.promoted[0].version if lineup.promoted else self._configured.model_version

    def _require_new(self, version: str, lineup: Lineup) -> None:
        if version == self._in_force(lineup):
            raise ConflictError(f"model {version} is in force already")

    @contextmanager
    def _changing(self) -> Iterator[tuple[Connection, Lineup]]:
        with self._database.writing() as connection:
            yield connection, models.locked_lineup(connection)
            # Whatever changed, the figures were those of another pair of models.
            shadow.clear(connection)
            left = models.lineup(connection)
            kept = filter(None, (*left.promoted, left.candidate))
            # Not validated, or a manifest from a newer release would stand in a rollback's way.
            hashes = {h for model in kept for h in json.loads(model.manifest)["files"].values()}
            models.keep_files(connection, hashes)


def _candidate(lineup: Lineup) -> Deployed:
    if lineup.candidate is None:
        raise ConflictError("no candidate is in the shadow: `moderation model shadow DIR` adds one")
    return lineup.candidate


def _store(connection: Connection, bundle: Bundle) -> Deployed:
    models.add_files(connection, bundle.manifest.files, bundle.read)
    manifest = bundle.manifest.model_dump_json()
    return Deployed(version=bundle.version, manifest=manifest, since=datetime.now(UTC))


def _log(connection: Connection, event: Event, detail: str) -> None:
    audit.record(connection, Entry(at=datetime.now(UTC), actor="", event=event, detail=detail))
