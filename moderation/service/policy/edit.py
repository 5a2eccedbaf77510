"""Change the policy in force, from the console or the API."""

import json
from collections.abc import Mapping
from typing import Any

from moderation.domain.callers import Caller
from moderation.domain.errors import ConfigError, ConflictError, ForbiddenError, NotFoundError
from moderation.domain.messages import Message, about
from moderation.domain.policy import ListFiles, Policy
from moderation.domain.posts import storable
from moderation.domain.saved_policy import SavedPolicy, Saving, Source
from moderation.service.policy.live import EMPTY, LivePolicy, merged_lists
from moderation.service.policy.toml import as_toml
from moderation.settings import Settings, parse_toml, validated
from moderation.store.database import Database
from moderation.store.policy import policies

_HISTORY = 50
CANDIDATE = Message("the candidate")
_NOT_YOURS = Message("you can change only your own communities' tables")


def values_in(text: str) -> dict[str, Any]:
    """Of its `[policy]`. Nothing else of the configuration can be changed this way."""
    _require_storable(text)
    document = parse_toml(text, CANDIDATE)
    values = document.pop("policy", {})
    if document or not isinstance(values, dict):
        said = Message("only [policy] can be changed here, so write its keys under that heading")
        raise ConfigError(about(CANDIDATE, said))
    return values


class PolicyEditor:
    """An admin of some communities sees the shared values, and changes only their own tables."""

    def __init__(self, database: Database, live: LivePolicy, admin: Caller) -> None:
        self._database = database
        self._live = live
        self._admin = admin

    def values(self, policy: Policy) -> dict[str, Any]:
        values = policy.written()
        seen = {n: v for n, v in values.pop("communities", {}).items() if self._admin.sees(n)}
        return values | ({"communities": seen} if seen else {})

    def text(self, saved: SavedPolicy) -> str:
        typed = self._admin.communities is None and saved.text
        return typed or as_toml(self.values(saved.policy))

    def candidate(self, values: Mapping[str, Any], current: Policy) -> Policy:
        """Raises a ConfigError for one that the service would not start with."""
        _require_storable(json.dumps(values, ensure_ascii=False, default=str))
        given = {key: value for key, value in values.items() if key != "list_files"}
        policy = validated(Settings, {"policy": given}, CANDIDATE).policy
        known = merged_lists(
            self._live.in_file.list_files if self._live.in_file else {}, current.list_files
        )
        policy = _with_known_lists(policy, known)
        self._live.vet(policy)
        return policy

    def save(
        self, values: Mapping[str, Any], text: str | None, base: str | None, source: Source
    ) -> SavedPolicy:
        """`base` is the version that the change was made to, if that is known."""

        if text is not None and not text.strip():
            raise ConfigError(about(CANDIDATE, EMPTY))

        def change(old: SavedPolicy) -> tuple[Policy, str | None]:
            _require_unchanged(old, base)
            policy = self.candidate(values, old.policy)
            if self._admin.communities is None:
                return policy, text
            return self.candidate(self._with_the_others(policy, old.policy), old.policy), None

        return self._live.replace(change, source, self._admin.name)

    def history(self) -> list[Saving]:
        with self._database.reading() as db:
            return policies.history(db, _HISTORY)

    def earlier(self, number: int) -> SavedPolicy:
        with self._database.reading() as db:
            found = policies.find(db, number)
        if found is None:
            raise NotFoundError(Message("there is no such policy"))
        return found

    def roll_back(self, number: int, base: str | None) -> SavedPolicy:
        """The list files stay as they are now."""
        if self._admin.communities is not None:
            raise ForbiddenError(_NOT_YOURS)
        earlier = self.earlier(number)

        def change(old: SavedPolicy) -> tuple[Policy, str | None]:
            _require_unchanged(old, base)
            lists = merged_lists(earlier.policy.list_files, old.policy.list_files)
            return self.candidate(
                earlier.policy.written(), old.policy.with_lists(lists)
            ), earlier.text

        return self._live.replace(change, Source.ROLLBACK, self._admin.name)

    def _with_the_others(self, new: Policy, old: Policy) -> dict[str, Any]:
        shared = [each.model_dump(exclude={"communities", "list_files"}) for each in (new, old)]
        if shared[0] != shared[1] or not all(map(self._admin.sees, new.communities)):
            raise ForbiddenError(_NOT_YOURS)
        values = old.written()
        theirs = {n: v for n, v in values.get("communities", {}).items() if not self._admin.sees(n)}
        return values | {"communities": theirs | new.written().get("communities", {})}


def _require_storable(text: str) -> None:
    if storable(text) != text:
        raise ConfigError(about(CANDIDATE, Message("not UTF-8 text; save it as UTF-8")))


def _require_unchanged(old: SavedPolicy, base: str | None) -> None:
    if base not in (None, old.policy.version):
        raise ConflictError(
            Message("the policy has changed since you opened it; nothing was saved")
        )


def _with_known_lists(policy: Policy, known: ListFiles) -> Policy:
    """Or a request could have the service read any file that it can, and quote it in an error."""
    lists: ListFiles = {}
    needed = policy.files_named
    # A rule that is off keeps its list, so that it can be switched on again.
    for key, name in {file[1:] for local in policy.local.values() for file in local.files}:
        if name in known.get(key, {}):
            lists.setdefault(key, {})[name] = known[key][name]
        elif (key, name) in needed:
            said = Message("a new list file can be named only in the configuration file")
            raise ConfigError(about(name, said))
    return policy.with_lists(lists) if lists else policy
