"""What an author and a crowd were doing when a post was sent. No value depends on a threshold."""

from collections.abc import MutableSequence
from typing import NamedTuple

from moderation.domain.verdicts import Language

COMPARED_CHARACTERS = 300


class Said(NamedTuple):
    """A post, as far as later ones are compared with it."""

    id: int
    at: float  # seconds, by the platform's clock
    author: str | None
    channel: str
    text: str  # its first COMPARED_CHARACTERS
    picture_keys: str = ""


class Chatter(NamedTuple):
    """A community's posts in order, as columns: hundreds are read for each one that is judged."""

    ids: MutableSequence[int]
    times: MutableSequence[float]
    authors: list[str | None]
    texts: list[str]
    gists: list[str]


class Glimpse(NamedTuple):
    """Enough of a text's findings to tell whether a policy flags it. It quotes nothing."""

    score: float
    scores: dict[str, float]
    language: Language
    oddness: float
    matched: tuple[str, ...]  # the rules whose lists it matches
    has_link: bool
    unread_picture: bool = False
    languages: tuple[Language, ...] = ()  # see Signs


class Conduct(NamedTuple):
    copies: int = 0  # of it, by its author
    pace: float | None = None  # the seconds that the author's last dozen posts took
    crowd: int = 0  # the authors of the same line
    new_crowd: int = 0  # those of them who have just arrived, if this one has
    newcomers: int = 0  # in a surge of first posts, if this is one
    joined: Glimpse | None = None  # read together with the author's posts just before it
    parts: tuple[Glimpse, ...] = ()  # each of those by itself
    respelt: tuple[Glimpse, ...] = ()  # the author's earlier posts that it may be a respelling of
