"""One place's part of a policy as a form's fields, and back. What it has no field for is kept."""

import re
from contextlib import suppress
from copy import deepcopy
from typing import Any

from pydantic import BaseModel

from moderation.domain.errors import ConfigError
from moderation.domain.messages import Message, about
from moderation.domain.rules.built_in import BUILT_IN
from moderation.domain.rules.own import LIST_FILES, LISTS
from moderation.service.policy.edit import values_in
from moderation.web.console.forms import Fields

Values = dict[str, Any]
OWN_LISTS = ("denied_phrases", "allowed_phrases", "exempt_authors")
_SWITCHES = {"true": True, "false": False}
_SCORE = re.compile(r"([^\s,=:]+)[\s=:]*([^\s,]*)")


class _RuleFields(Fields, frozen=True):
    """A rule's fields have the same names in every rule, so each arrives as a list."""

    rule_was: tuple[str, ...] = ()
    rule_name: tuple[str, ...] = ()
    rule_action: tuple[str, ...] = ()
    rule_phrases: tuple[str, ...] = ()
    rule_patterns: tuple[str, ...] = ()
    rule_domains: tuple[str, ...] = ()
    rule_scores: tuple[str, ...] = ()
    rule_languages: tuple[str, ...] = ()
    rule_new_author: tuple[str, ...] = ()
    rule_has_link: tuple[str, ...] = ()
    rule_has_attachment: tuple[str, ...] = ()
    rule_unread_picture: tuple[str, ...] = ()
    rule_strike: tuple[str, ...] = ()
    rule_enabled: tuple[str, ...] = ()


class PlaceForm(_RuleFields, frozen=True):
    """A field that is left empty inherits."""

    category: tuple[str, ...] = ()
    review: tuple[str, ...] = ()
    block: tuple[str, ...] = ()
    denied_phrases: str = ""
    allowed_phrases: str = ""
    exempt_authors: str = ""
    built_in: tuple[str, ...] = ()
    built_in_enabled: tuple[str, ...] = ()

    def applied_to(self, values: Values, community: str, channel: str) -> tuple[Values, list[str]]:
        """With what is wrong with the rules' names."""
        values, problems = deepcopy(values), list[str]()
        table = values
        for key in _path(community, channel):
            table = table.setdefault(key, {})
        thresholds = table.get("thresholds", {})
        for name, review, block in zip(self.category, self.review, self.block, strict=False):
            given = {"review": _number(review), "block": _number(block)}
            _set(thresholds, name, _without_empty(thresholds.get(name, {}) | given))
        _set(table, "thresholds", thresholds)
        for key in OWN_LISTS:
            _set(table, key, _lines(getattr(self, key)))
        _set(table, "rules", self._rules(table.get("rules", {}), problems))
        return _pruned(values, _path(community, channel)), problems

    def _rules(self, old: Values, problems: list[str]) -> Values:
        rules = {name: rule for name, rule in old.items() if name in BUILT_IN}
        for name, enabled in zip(self.built_in, self.built_in_enabled, strict=False):
            given = {"enabled": _SWITCHES.get(enabled)}
            _set(rules, name, _without_empty(rules.get(name, {}) | given))
        keys = [name.removeprefix("rule_") for name in _RuleFields.model_fields]
        for row in zip(*(getattr(self, name) for name in _RuleFields.model_fields), strict=False):
            typed = dict(zip(keys, map(str.strip, row), strict=True))
            was, name = typed.pop("was"), typed.pop("name")
            rule = _changed(old.get(was, {}), typed)
            if name in rules or name in BUILT_IN:
                problems.append(about(name, Message("that name is taken; choose another")))
            elif rule and not (name or was):
                problems.append(Message("give the new rule a name"))
            else:
                rules |= {name: rule} if name else {}
                continue
            # Under a name of ours, so that the form can show it again.
            rules[f"unnamed-{len(rules)}"] = rule
        return rules


class _Table(BaseModel):
    """The shape that the form can show. Its values need not be right: they may be half typed."""

    thresholds: dict[str, Values] = {}
    denied_phrases: list[Any] = []
    allowed_phrases: list[Any] = []
    exempt_authors: list[Any] = []
    rules: dict[str, Values] = {}


def table_at(text: str, community: str, channel: str) -> _Table | None:
    """None for a text that is too far from a policy."""
    with suppress(ConfigError, ValueError, AttributeError):
        values = values_in(text)
        for key in _path(community, channel):
            values = values.get(key, {})
        return _Table.model_validate(values)
    return None


def _path(community: str, channel: str) -> list[str]:
    if not community:
        return []
    return ["communities", community, *(["channels", channel] if channel else [])]


def _pruned(values: Values, path: list[str]) -> Values:
    """Looking at a community's form does not give it a table."""
    if path:
        _set(values, path[0], _pruned(values[path[0]], path[1:]))
    return values


def _changed(rule: Values, typed: dict[str, str]) -> Values:
    """A rule's last list stays when it is empty, or its conditions alone would match."""
    new = _without_empty(rule | {key: _read(key, each) for key, each in typed.items()})
    if new.keys().isdisjoint((*LISTS, *LIST_FILES)):
        new |= {key: [] for key in LISTS if key in rule}
    return new


def _read(key: str, typed: str) -> object:
    if key in LISTS:
        return _lines(typed)
    if key == "scores":
        return {name: _number(least) for name, least in _SCORE.findall(typed)}
    if key == "languages":
        return typed.replace(",", " ").split()
    return _SWITCHES.get(typed, typed)


def _lines(typed: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, typed.split("\n")))))


def _number(typed: str) -> float | str:
    """What is no number is left for the policy to refuse by its key."""
    with suppress(ValueError):
        return float(typed)
    return typed.strip()


def _is_empty(value: object) -> bool:
    return value in (None, "", [], {})


def _without_empty(table: Values) -> Values:
    return {key: value for key, value in table.items() if not _is_empty(value)}


def _set(table: Values, key: str, value: object) -> None:
    if _is_empty(value):
        table.pop(key, None)
    else:
        table[key] = value
