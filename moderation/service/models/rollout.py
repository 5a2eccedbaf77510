"""Try a bundle in the shadow, promote it, and roll it back."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from moderation.detect.bundle.folder import Bundle
from moderation.detect.moderator import Moderator
from moderation.domain.callers import Communities
from moderation.domain.errors import ConflictError
from moderation.domain.models import DeployedModel, Deployments, Disagreement, ShadowFigures
from moderation.domain.review.audit import Entry, Event
from moderation.service.models.live import StoredBundle, load_checked
from moderation.service.review.listings import PAGE
from moderation.store import audit
from moderation.store.database import Database, Transaction
from moderation.store.models import bundles, shadow


@dataclass(frozen=True, kw_only=True)
class Status:
    deployments: Deployments
    figures: ShadowFigures | None = None
    disagreements: tuple[Disagreement, ...] = ()  # the newest


def status(
    database: Database, communities: Communities = None, before: int | None = None
) -> Status:
    with database.reading() as db:
        deployments = bundles.deployments(db)
        if deployments.candidate is None:
            return Status(deployments=deployments)
        version = deployments.candidate.version
        return Status(
            deployments=deployments,
            figures=shadow.figures(db, version, communities),
            disagreements=tuple(shadow.newest(db, version, communities, before, PAGE)),
        )


class Rollout:
    """`configured` holds the model that is in force while none is promoted."""

    def __init__(self, database: Database, configured: Moderator) -> None:
        self._database = database
        self._configured = configured

    def shadow(self, bundle: Bundle) -> None:
        self._vet(bundle)
        with self._changing() as (db, deployments):
            self._require_new(bundle.version, deployments)
            bundles.drop_last(db, shadow=True)
            bundles.add(db, _store(db, bundle), shadow=True)
            _log(db, Event.SHADOW, bundle.version)

    def end_shadow(self) -> str:
        with self._changing() as (db, deployments):
            version = _candidate(deployments).version
            bundles.drop_last(db, shadow=True)
            _log(db, Event.END_SHADOW, version)
        return version

    def promote(self, bundle: Bundle | None = None) -> str:
        """With no bundle, the candidate in the shadow. Returns its version."""
        bundle = bundle or StoredBundle(
            self._database, _candidate(status(self._database).deployments)
        )
        self._vet(bundle)
        with self._changing() as (db, deployments):
            self._require_new(bundle.version, deployments)
            if deployments.candidate and deployments.candidate.version == bundle.version:
                bundles.drop_last(db, shadow=True)
            bundles.add(db, _store(db, bundle), shadow=False)
            _log(db, Event.PROMOTE, f"{self._in_force(deployments)} → {bundle.version}")
        return bundle.version

    def roll_back(self) -> str:
        """Returns the version that is in force again."""
        with self._changing() as (db, deployments):
            if not deployments.promoted:
                raise ConflictError("no model has been promoted, so there is none to roll back")
            earlier = self._in_force(replace(deployments, promoted=deployments.promoted[1:]))
            bundles.drop_last(db, shadow=False)
            _log(db, Event.ROLLBACK, f"{self._in_force(deployments)} → {earlier}")
        return earlier

    def _vet(self, bundle: Bundle) -> None:
        bundle.verify()
        load_checked(self._configured, bundle)

    def _in_force(self, deployments: Deployments) -> str:
        return (
            deployments.promoted[0].version
            if deployments.promoted
            else self._configured.model_version
        )

    def _require_new(self, version: str, deployments: Deployments) -> None:
        if version == self._in_force(deployments):
            raise ConflictError(f"model {version} is in force already")

    @contextmanager
    def _changing(self) -> Iterator[tuple[Transaction, Deployments]]:
        with self._database.writing() as db:
            yield db, bundles.locked_deployments(db)
            # Whatever changed, the figures were those of another pair of models.
            shadow.clear(db)
            left = bundles.deployments(db)
            kept = filter(None, (*left.promoted, left.candidate))
            # Not validated, or a manifest from a newer release would stand in a rollback's way.
            hashes = {h for model in kept for h in json.loads(model.manifest)["files"].values()}
            bundles.keep_files(db, hashes)


def _candidate(deployments: Deployments) -> DeployedModel:
    if deployments.candidate is None:
        raise ConflictError("no candidate is in the shadow: `moderation model shadow DIR` adds one")
    return deployments.candidate


def _store(db: Transaction, bundle: Bundle) -> DeployedModel:
    bundles.add_files(db, bundle.manifest.files, bundle.read)
    manifest = bundle.manifest.canonical()
    return DeployedModel(version=bundle.version, manifest=manifest, since=datetime.now(UTC))


def _log(db: Transaction, event: Event, detail: str) -> None:
    audit.record(db, Entry(at=datetime.now(UTC), actor="", event=event, detail=detail))
