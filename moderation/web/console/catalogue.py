"""The console's languages. Messages are written in English, and `zh.po` translates them."""

import gettext
import io
from functools import cache
from importlib.resources import files

from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po

LANGUAGES = ("en", "zh")


@cache
def translations(language: str) -> gettext.NullTranslations:
    """Compiled in memory, so that there is no second file to go stale."""
    if language == "en":
        return gettext.NullTranslations()
    compiled = io.BytesIO()
    with files(__package__).joinpath(f"{language}.po").open("rb") as source:
        write_mo(compiled, read_po(source))
    compiled.seek(0)
    return gettext.GNUTranslations(compiled)
