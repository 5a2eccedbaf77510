"""Pydantic's findings as messages that name the key and what is allowed there."""

from collections.abc import Iterable, Mapping
from typing import Any, get_args

from pydantic import BaseModel, ValidatorFunctionWrapHandler, field_validator

from moderation.domain.messages import N_, Message, about, joined, message_of

_SHOWN = 5
_INTEGER = N_("Input should be a valid integer")
_NUMBER = N_("Input should be a valid number")
_BOOLEAN = N_("Input should be a valid boolean")
_LIST = N_("Input should be a valid list")
_TABLE = N_("Input should be a valid dictionary")
_ONE_OF = N_("Input should be %(expected)s")
# Those that a form or a policy can bring about, by pydantic's name for them.
_TEMPLATES = {
    "missing": N_("Field required"),
    "extra_forbidden": N_("unknown key"),
    **dict.fromkeys(("int_type", "int_parsing", "int_parsing_size", "int_from_float"), _INTEGER),
    **dict.fromkeys(("float_type", "float_parsing", "finite_number"), _NUMBER),
    **dict.fromkeys(("bool_type", "bool_parsing"), _BOOLEAN),
    **dict.fromkeys(("list_type", "tuple_type"), _LIST),
    **dict.fromkeys(("dict_type", "model_type"), _TABLE),
    **dict.fromkeys(("enum", "literal_error"), _ONE_OF),
    **dict.fromkeys(("url_type", "url_parsing", "url_scheme"), N_("Input should be a valid URL")),
    "string_type": N_("Input should be a valid string"),
    "string_too_short": N_("String should have at least %(min_length)s characters"),
    "string_too_long": N_("String should have at most %(max_length)s characters"),
    "string_pattern_mismatch": N_("String should match pattern '%(pattern)s'"),
    "too_short": N_("Input should have at least %(min_length)s items"),
    "too_long": N_("Input should have at most %(max_length)s items"),
    "greater_than": N_("Input should be greater than %(gt)s"),
    "greater_than_equal": N_("Input should be greater than or equal to %(ge)s"),
    "less_than": N_("Input should be less than %(lt)s"),
    "less_than_equal": N_("Input should be less than or equal to %(le)s"),
}


class Section(BaseModel, frozen=True, extra="forbid"):
    """A table of the configuration."""

    @field_validator("*", mode="wrap")
    @classmethod
    def _no_switch_for_a_number(cls, given: object, validate: ValidatorFunctionWrapHandler) -> Any:
        # `retention_days = true` would otherwise count as 1, and erase each text after a day.
        value = validate(given)
        if isinstance(given, bool) and not isinstance(value, bool):
            raise ValueError(Message(_NUMBER))
        return value


def describe_errors(
    errors: Iterable[Mapping[str, Any]], model: type[BaseModel] | None = None
) -> str:
    """The values are left out, since they may be secret."""
    lines = []
    for error in errors:
        place = [str(part) for part in error["loc"] if part != "[key]"]
        said = _said(error)
        if model and error["type"] == "extra_forbidden":
            keys = ", ".join(_keys_at(model, place[:-1]))
            said = joined([said, Message("allowed here: %(keys)s", keys=keys)])
        lines.append(about(".".join(place), said) if place else said)
    more = [Message("and %(n)s more", n=len(lines) - _SHOWN)] if len(lines) > _SHOWN else []
    return joined(lines[:_SHOWN] + more)


def _said(error: Mapping[str, Any]) -> str:
    values = error.get("ctx", {})
    if error["type"] == "value_error":
        return message_of(values["error"])
    if template := _TEMPLATES.get(error["type"]):
        return Message(template, **{name: _plain(value) for name, value in values.items()})
    return str(error["msg"])


def _plain(value: object) -> object:
    if isinstance(value, str) and " or " in value:
        some, _, last = value.rpartition(" or ")
        return Message("%(first)s or %(second)s", first=some, second=last)
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _keys_at(model: Any, place: list[str]) -> list[str]:
    for key in place:
        # A table such as `thresholds` is a dict or tuple whose values are all of one model.
        inner = [kind for kind in get_args(model) if kind is not ...]
        model = inner[-1] if inner else model.model_fields[key].annotation
    return [name for name, field in model.model_fields.items() if field.repr]
