"""Words for people, kept apart from their values so that the console can translate them."""

from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any, Self


class Message(str):
    """It reads as English everywhere. Values fill the `%(name)s` places, and may be messages too.

    Give the template as a literal, so that Babel finds it for the console's catalogue.
    """

    template: str
    values: dict[str, object]

    def __new__(cls, template: str, /, **values: object) -> Self:
        message = super().__new__(cls, template % values if values else template)
        message.template, message.values = template, values
        return message


def N_(template: str) -> str:  # noqa: N802 - gettext's own name for it
    """Mark a template or a code for the catalogue, where its values are not yet known."""
    return template


def translated(said: Any, gettext: Callable[[str], str]) -> Any:
    """Anything but a message stays as it is: it may be a user's own text."""
    if not isinstance(said, Message):
        return said
    values = {name: translated(value, gettext) for name, value in said.values.items()}
    return gettext(said.template) % values if values else gettext(said.template)


def message_of(error: BaseException) -> str:
    """Unlike `str(error)`, it keeps a message translatable."""
    return error.args[0] if error.args and isinstance(error.args[0], Message) else str(error)


def about(subject: object, said: str) -> Message:
    return Message("%(subject)s: %(said)s", subject=subject, said=said)


def joined(clauses: Iterable[str]) -> str:
    return reduce(lambda a, b: Message("%(first)s; %(second)s", first=a, second=b), clauses)
