"""Find the addresses in a post, and tell which of them a list of domains holds."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from moderation.domain.rules.entries import in_ascii
from moderation.text.fold import Folded

_DOT = r"(?:[.。．]| ?[\[(](?:\.|dot)[\])] ?| dot | \. |点)"
_LABEL = r"[a-z0-9_\-À-ɏͰ-ԯ]"
# Any ending will do, since only a listed domain or a near miss of one counts.
_HOST = rf"{_LABEL}++(?:{_DOT}{_LABEL}++)++"
# After a whole domain in plain dots, another kind of dot only ends the sentence.
_BEFORE_A_STOP = rf"(?!www\.[a-z]++[。点 ])(?:{_LABEL}++\.)++[a-z]{{2,3}}(?=[。点]| \. )"
_ADDRESS = re.compile(
    rf"(?<!{_LABEL})(?P<host>{_BEFORE_A_STOP}|{_HOST})(?::\d{{1,5}})?(?=(?P<path>/[!-~]{{0,200}}|))",
    re.IGNORECASE,
)
_DOTS = re.compile(_DOT, re.IGNORECASE)
_HINT = re.compile(r"[.。．点][a-zA-Z0-9\])À-ԯ]|[dD][oO][tT][ \])]| \. ")
_GOES_ON = re.compile(r"[-_]*[a-z0-9]")  # /ours-nitro is another page than /ours
_MOST_LABELS = 8


class Address(NamedTuple):
    host: str  # as it reads, with look-alike letters folded
    real_host: str  # where it leads, in ASCII
    path: str
    start: int  # of its host, in the folded text
    end: int


def addresses_in(folded: Folded) -> list[Address]:
    if not _HINT.search(folded.text):
        return []
    return [
        Address(_host(found["host"]), _host(written), found["path"].lower(), *found.span("host"))
        for found in _ADDRESS.finditer(folded.text)
        for written in [folded.original[slice(*folded.origin(*found.span("host")))]]
    ]


def _host(written: str) -> str:
    return in_ascii(_DOTS.sub(".", written).lower().strip("_-"))


class Domains:
    """A domain covers its subdomains."""

    def __init__(self, entries: Iterable[str]) -> None:
        self._hosts: set[str] = set()
        self._paths: defaultdict[str, list[str]] = defaultdict(list)
        for entry in entries:
            if "/" in entry:
                host, _, path = entry.partition("/")
                self._paths[host].append(f"/{path}")
            else:
                self._hosts.add(entry)

    def cover(self, host: str, path: str = "") -> bool:
        labels = host.split(".")[-_MOST_LABELS:]
        for first in range(len(labels) - 1):
            domain = ".".join(labels[first:])
            if domain in self._hosts:
                return True
            for listed in self._paths.get(domain, ()):
                if path.startswith(listed) and not _GOES_ON.match(path, len(listed)):
                    return True
        return False
