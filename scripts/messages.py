"""Bring the console's Chinese catalogue in line with the source: python -m scripts.messages

It adds new messages with an empty translation, drops unused ones, and lists what is untranslated.
"""

import io
import sys
from pathlib import Path

from babel.messages.catalog import Catalog
from babel.messages.extract import DEFAULT_KEYWORDS, extract_from_dir
from babel.messages.pofile import read_po, write_po

import moderation
from moderation.domain.callers import CallerKind, Role
from moderation.domain.deliveries import Task
from moderation.domain.review.audit import Event
from moderation.domain.review.cases import CaseKind
from moderation.domain.verdicts import Action

PACKAGE = Path(moderation.__file__).parent
CATALOGUE = PACKAGE / "web/console/zh.po"
# The templates show these by their values.
CODES = (Action, CallerKind, CaseKind, Event, Role, Task)
_SOURCES = [("**.py", "python"), ("web/console/templates/**.html", "jinja2.ext:babel_extract")]
_HEADER = """\
# The console in Simplified Chinese. `python -m scripts.messages` keeps its list of messages.
msgid ""
msgstr ""
"Language: zh_Hans\\n"
"Plural-Forms: nplurals=1; plural=0;\\n"
"Content-Type: text/plain; charset=utf-8\\n"

"""


def stored() -> Catalog:
    with CATALOGUE.open("rb") as source:
        return read_po(source)


def updated() -> Catalog:
    found = extract_from_dir(
        PACKAGE,
        _SOURCES,
        options_map={"**.html": {"silent": "false"}},
        keywords=DEFAULT_KEYWORDS | {"Message": None},
    )
    old, new = stored(), Catalog("zh_Hans")
    for text in {message for _, _, message, _, _ in found} | {c.value for e in CODES for c in e}:
        kept = old.get(text)
        new.add(text, kept.string if kept else ("",) if isinstance(text, tuple) else "")
    return new


def as_text(catalogue: Catalog) -> str:
    """Sorted, and with no dates or line numbers, so that two people's changes merge."""
    written = io.BytesIO()
    write_po(written, catalogue, width=None, omit_header=True, sort_output=True)
    return _HEADER + written.getvalue().decode().rstrip() + "\n"


def untranslated(catalogue: Catalog) -> list[object]:
    return [
        message.id
        for message in catalogue
        if message.id and not (all(message.string) if message.pluralizable else message.string)
    ]


if __name__ == "__main__":
    catalogue = updated()
    CATALOGUE.write_text(as_text(catalogue), "utf-8")
    for missing in untranslated(catalogue):
        print(f"untranslated: {missing}")
    sys.exit(bool(untranslated(catalogue)))
