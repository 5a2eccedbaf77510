"""The form in which a text is searched. Keys are stored, so a change here needs a migration."""

import unicodedata

import regex
from anyascii import anyascii

_HAN = regex.compile(r"\p{Han}")


class _Spellings(dict[int, str]):
    def __missing__(self, code: int) -> str:
        character = chr(code)
        if _HAN.match(character):
            # Marked at both ends, so that a syllable matches no English word and no longer one.
            spelt = anyascii(character).capitalize() + "'"
        elif unicodedata.category(character) in ("Mn", "Cf"):
            spelt = ""
        else:
            spelt = anyascii(character).lower() or character
        if code < 0x10000:
            self[code] = spelt
        return spelt


_SPELLINGS = _Spellings()


def search_key(*texts: str) -> str:
    """Case, accents, width and spacing are dropped, and Chinese is spelt as it sounds."""
    keys = (" ".join(text.translate(_SPELLINGS).split()) for text in texts)
    return "\n".join(dict.fromkeys(keys))
