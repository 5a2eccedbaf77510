"""Read the entries of a list, in our syntax or in another filter's."""

import re
from contextlib import suppress
from typing import Any

import re2

from moderation.domain.messages import Message

LONGEST_PHRASE = 200
LONGEST_PATTERN = 1000

_MARKED = re.compile(r"/(.{2,})/[gimsu]*|regexp?:\s*(.+)")
# No prose holds these. Brackets alone prove nothing: [doge] is an emoticon.
_PATTERN_SIGNS = re.compile(
    r"\\[bdswBDSW.]|\.[*+]|\(\?|\{\d+,\d*\}|\([^()]*\|[^()]*\)|^\^\w.*\$$"
    r"|[a-zA-Z]\[[^\[\]]{2,}\]|\[[^\[\]]{2,}\][a-zA-Z+*?{]|\w[+?][a-zA-Z]\w*[+?]"
)
# A stroke beside anything shorter is a disguise, as in "sh|t".
_ALTERNATIVE = re.compile(r"[\w '’*-]{3,}|[^\x00-\x7f]{2,}|\w[^\x00-\x7f]|[^\x00-\x7f]\w")
_ONE_BYTE = re.compile(r"(?<!\\)(?:\\\\)*\\C")  # a match that ends inside a character has no span
_LIKE = re.compile(r"%([^%]+)%")
_HOST = re.compile(r"(?:[a-z0-9_-]{1,63}\.)+[a-z0-9-]{1,63}")
# A hosts file, Adblock Plus, an address, or a wildcard for the subdomains.
_DOMAIN = re.compile(
    r"(?:(?:0\.0\.0\.0|127\.0\.0\.1|::1?)\s+|\|\||[a-z]+://)?(?:\*?\.)?(?:www\.(?=[^/]*\.))?"
    r"(?P<host>[^\s/:^$]+?)\.?(?::\d+)?(?P<path>/[^\s*]*?)?/?\*?(?:\^(?:\$\S*)?)?(?:\s+#.*)?"
)


def compiled(pattern: str) -> Any:
    """RE2 refuses whatever it could not match in linear time."""
    options = re2.Options()
    options.case_sensitive, options.log_errors, options.never_capture = False, False, True
    try:
        found = re2.compile(pattern, options)
    except re2.error as error:
        raise _refused(error.args[0].decode(errors="replace")) from None
    if _ONE_BYTE.search(pattern):
        raise _refused("invalid escape sequence: \\C")
    if found.search(""):
        raise ValueError(Message("it would match every post"))
    return found


def as_pattern(entry: str) -> str:
    if len(entry) > LONGEST_PATTERN:
        raise ValueError(_too_long(LONGEST_PATTERN))
    marked = _MARKED.fullmatch(entry)
    compiled(pattern := (marked[1] or marked[2]) if marked else entry)
    return pattern


def as_phrase(entry: str) -> str:
    if len(entry) > LONGEST_PHRASE:
        raise ValueError(_too_long(LONGEST_PHRASE))
    if not entry.strip("* "):
        raise ValueError(Message("it would match every post"))
    if _is_pattern(entry):
        as_pattern(entry)
    return entry


def pattern_in(phrase: str) -> str | None:
    """The regular expression that a phrase was written as, if it is one that can be run."""
    if _is_pattern(phrase):
        with suppress(ValueError):
            return as_pattern(phrase)
    return None


def spellings(phrase: str) -> list[str]:
    """The phrase itself, and what it means in the syntax of `one|other` or SQL's `%part%`."""
    if "|" in phrase and all(map(_ALTERNATIVE.fullmatch, phrase.split("|"))):
        return phrase.split("|")
    return [f"*{like[1]}*" if (like := _LIKE.fullmatch(phrase)) else phrase]


def as_domain(entry: str) -> str:
    """A host in lower-case ASCII, with the start of a path if the entry has one."""
    if len(entry) > LONGEST_PATTERN:
        raise ValueError(_too_long(LONGEST_PATTERN))
    if _HOST.fullmatch(entry) and not entry.startswith("www."):
        return entry
    if found := _DOMAIN.fullmatch(entry.strip().lower().replace("[.]", ".")):
        host = in_ascii(found["host"])
        if _HOST.fullmatch(host):
            return host + (found["path"] or "").rstrip("/")
    raise ValueError(Message("should be a domain, such as example.org"))


def in_ascii(host: str) -> str:
    with suppress(UnicodeError):
        return host if host.isascii() else host.encode("idna").decode()
    return host


def _is_pattern(entry: str) -> bool:
    return bool(_PATTERN_SIGNS.search(entry) or _MARKED.fullmatch(entry))


def _refused(cause: str) -> ValueError:
    said = Message("not a pattern that runs in linear time (RE2): %(cause)s", cause=cause)
    return ValueError(said)


def _too_long(most: int) -> Message:
    return Message("String should have at most %(max_length)s characters", max_length=most)
