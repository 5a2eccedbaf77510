"""Tell a link that passes for another: a near miss of a known domain, or text that names one."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from importlib.resources import files
from itertools import pairwise
from typing import Any

from anyascii import anyascii
from rapidfuzz import process
from rapidfuzz.distance import OSA
from tldextract import TLDExtract

from moderation.detect.rules.domains import Address, Domains
from moderation.text.fold import fold

_ALIKE = str.maketrans("l10534", "iiosea", "-_")
_PAIRS = (("rn", "m"), ("vv", "w"), ("ci", "d"))
_LURES = re.compile(
    "nitro|gift|free|promo|airdrop|giveaway|claim|login|signin|verif|secur|support|account|trade"
    "|bonus|reward|drop|wallet|official"
)
# What stands between a link's text and its target: in Markdown, and in Slack's markup or HTML.
_TEXT_THEN_TARGET = re.compile(r"[^\s\]]{0,200}\]\(<?https?://")
_TARGET_THEN_TEXT = re.compile(r"[^\s|>]{0,200}(?:\||[\"']>)(?:https?://)?")
_SCHEME = re.compile(r"https?://$|www\.$", re.IGNORECASE)
_OPENING = re.compile(r"[<\"']https?://$", re.IGNORECASE)
# These endings are also a file's, or a word after a full stop that lacks its space.
_AMBIGUOUS = re.compile(r"\.(?:zip|mov|md|p[ly]|rs|sh|a[mst]|b[ey]|do|i[dnst]|m[ey]|[nst]o|us)$")
_SHORTEST_NAME = 5  # shorter names are one letter from too many others
_ONE_EDIT_FROM, _TWO_EDITS_FROM, _THREE_EDITS_FROM = 7, 11, 14


class Lookalikes:
    def __init__(self, own: Sequence[str], is_word: Callable[[str], bool]) -> None:
        """`own` are guarded beside the well-known domains."""
        guarded, genuine = _well_known()
        self._guarded = [*guarded, *(each.partition("/")[0] for each in own)]
        self._genuine = Domains([*self._guarded, *genuine])
        self._is_word = is_word
        self._names = {
            _shape(name): name for each in self._guarded if (name := _parts(each).domain)
        }
        self._is_near_miss = lru_cache(4096)(self._near_miss)

    def among(self, addresses: Sequence[Address], text: str) -> Iterator[Address]:
        for address in addresses:
            host = address.real_host
            if not self._genuine.cover(host) and self._is_near_miss(host) and _leads(address, text):
                yield address
        for one, other in pairwise(addresses):
            between = text[one.end : other.start]
            if between == "@" and _has_scheme(one, text):
                shown, target = one, other  # https://bank.example@elsewhere.example
            elif _TEXT_THEN_TARGET.fullmatch(between):
                shown, target = one, other
            elif _TARGET_THEN_TEXT.fullmatch(between) and _is_after(_OPENING, one, text):
                shown, target = other, one
            else:
                continue
            if self._misleads(shown, target, text):
                yield target

    def _misleads(self, shown: Address, target: Address, text: str) -> bool:
        """A file's name, such as readme.md, is not taken for a domain's."""
        named = _parts(shown.host)
        is_address = (
            self._genuine.cover(shown.host)
            or named.suffix in ("com", "net", "org", "cn", "gg")
            or _has_scheme(shown, text)
        )
        differs = named.domain != _parts(target.real_host).domain
        return is_address and differs and not self._genuine.cover(target.real_host)

    def _near_miss(self, host: str) -> bool:
        parts = _parts(host)
        if not parts.suffix:
            return False
        if any(f".{each}." in f".{parts.subdomain}." for each in self._guarded):
            return True  # steamcommunity.com.elsewhere.example
        name = _readable(parts.domain)
        if parts.domain in self._names.values():
            # A firm has its name under many endings, but a coined compound is one site's own.
            return len(name) >= _TWO_EDITS_FROM
        if self._is_word(parts.domain):
            return False
        rest = _LURES.sub("", name)
        if rest != name and _shape(rest) in self._names and len(rest) >= _SHORTEST_NAME:
            return True
        lured = [part for part in name.split("-") if rest != name]
        return any(map(self._is_like_a_name, [name, *lured]))

    def _is_like_a_name(self, name: str) -> bool:
        shape = _shape(name)
        near = process.extract_iter(shape, list(self._names), scorer=OSA.distance, score_cutoff=3)
        return any(
            len(known) >= _SHORTEST_NAME and edits <= _edits_allowed(self._names[known])
            for known, edits, _ in near
        )


def _leads(address: Address, text: str) -> bool:
    """Whether it is a link, and no part of another's path or of a sentence."""
    if _has_scheme(address, text) or address.host.startswith("www."):
        return True
    in_path = text[address.start - 1 : address.start] == "/"
    return not in_path and bool(address.path or not _AMBIGUOUS.search(address.host))


def _has_scheme(address: Address, text: str) -> bool:
    return _is_after(_SCHEME, address, text)


def _is_after(start: re.Pattern[str], address: Address, text: str) -> bool:
    return bool(start.search(text, max(0, address.start - len("<https://")), address.start))


def _edits_allowed(name: str) -> int:
    return sum(len(name) >= each for each in (_ONE_EDIT_FROM, _TWO_EDITS_FROM, _THREE_EDITS_FROM))


def _readable(label: str) -> str:
    with suppress(UnicodeError):
        label = label.encode().decode("idna")
    return label if label.isascii() else anyascii(fold(f"a{label}").text[1:]).lower()


def _shape(name: str) -> str:
    shape = name.translate(_ALIKE)
    for pair in _PAIRS:
        shape = shape.replace(*pair)
    return shape


def _parts(host: str) -> Any:
    return _extractor()(host)


@cache
def _extractor() -> Any:
    return TLDExtract(suffix_list_urls=(), cache_dir=None, extra_suffixes=["example", "test"])


@cache
def _well_known() -> tuple[list[str], list[str]]:
    """The domains that are guarded, and others that look like them and are no fakes."""
    text = files(__package__).joinpath("well_known.txt").read_text("utf-8")
    rows = [line.partition(":") for line in text.splitlines() if not line.startswith("#")]
    return _words(row[0] for row in rows), _words(row[2] for row in rows)


def _words(lines: Iterable[str]) -> list[str]:
    return " ".join(lines).split()
