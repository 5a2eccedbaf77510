"""Count the copies of a post: its author's own, and a crowd's."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import compress

import numpy as np
from numpy.typing import NDArray
from rapidfuzz import fuzz, process

from moderation.detect.rules.wording import PIECE
from moderation.domain.conduct import Chatter, Conduct, Said
from moderation.domain.rules.built_in import (
    FEWEST_AUTHORS,
    FEWEST_COPIES,
    FEWEST_NEWCOMERS,
    SLOWEST_PACE,
)
from moderation.text.copies import short_gist
from moderation.text.literals import find_literals
from moderation.text.markup import CUSTOM_EMOJI
from moderation.text.words import is_han

WINDOW = 120  # seconds
OWN_POSTS = 11  # with the post itself, a dozen
CROWD_POSTS = 256
_ALIKE = 75  # of 100; a flood's copies are varied on purpose
_JUST_ARRIVED = 300
_SURGE_SECONDS, _SURGE_FACTOR = 60, 4
_LEAST_BASELINE = 30  # posts
_FIRST_DAY_SHARE = 0.6  # where more posts than this are first posts, newness says nothing
_TELLING_PIECES, _TELLING_LETTERS, _LETTERS_A_CHARACTER = 3, 12, 2.5
_CATCHPHRASE_LETTERS = 17  # newcomers join in a shorter line, so there they count half
_DRAWN_OUT = re.compile(r"(\D{1,2}?)\1{2,}")

Firsts = Mapping[str, tuple[int, float]]  # by author, the id and the time of their first post


def is_telling(text: str) -> bool:
    """Whether it says enough that people would not say it together by chance, as they do "666"."""
    return _letters(text) >= _TELLING_LETTERS


@lru_cache(8192)
def _letters(text: str) -> float:
    pieces = set(PIECE.findall(_DRAWN_OUT.sub(r"\1", CUSTOM_EMOJI.sub("x", text).lower())))
    characters = 0 if text.isascii() else sum(map(is_han, pieces))  # each is a piece
    letters = sum(map(len, pieces)) + (_LETTERS_A_CHARACTER - 1) * characters
    return letters if len(pieces) >= _TELLING_PIECES else 0


def own_flood(post: Said, earlier: Sequence[Said]) -> Conduct:
    if len(earlier) + 1 < FEWEST_COPIES:
        return Conduct()
    near = [each for each in earlier if abs(post.at - each.at) <= WINDOW]
    if post.picture_keys or any(each.picture_keys for each in near):
        # An album is no flood, but a new picture each time does not make an advert new.
        near = [e for e in near if e.picture_keys == post.picture_keys or is_telling(e.text)]
    if len(near) + 1 < FEWEST_COPIES:
        return Conduct()
    own, others = short_gist(post.text), [short_gist(each.text) for each in near]
    alike = process.extract(own, others, scorer=fuzz.ratio, score_cutoff=_ALIKE, limit=None)
    copies = 1 + sum(not _are_other_pages(post.text, near[place].text) for *_, place in alike)
    if copies > 1 and not is_telling(post.text):
        copies = copies // 2 if post.text or post.picture_keys else 0
    times = [post.at, *(each.at for each in near)]
    pace = round(max(times) - min(times), 1)
    return Conduct(
        copies=copies if copies >= FEWEST_COPIES else 0,
        pace=pace if len(near) == OWN_POSTS and pace <= SLOWEST_PACE else None,
    )


def _are_other_pages(text: str, other: str) -> bool:
    """Links to one site look alike. As with pictures, a new one does not make an advert new."""
    (words, paths), (other_words, other_paths) = _apart(text), _apart(other)
    return paths != other_paths and not (
        is_telling(words) and fuzz.ratio(short_gist(words), short_gist(other_words)) >= _ALIKE
    )


@lru_cache(8192)
def _apart(text: str) -> tuple[str, frozenset[str]]:
    """The text without its links, and their paths, each with its query."""
    paths = set()
    for link in reversed(find_literals(text)):
        if link.host:
            paths.add(text[link.host[1] : link.end].partition("#")[0].rstrip("/"))
            text = f"{text[: link.start]} {text[link.end :]}"
    return text, frozenset(paths)


class Crowd:
    """A community's latest posts. `look_up` is asked only where a post may be part of a raid."""

    def __init__(self, said: Chatter, look_up: Callable[[Collection[str]], Firsts]) -> None:
        self._said = said
        self._look_up = look_up
        self._ids = np.array(said.ids, np.int64)
        self._times = np.array(said.times)

    def around(self, posts: Sequence[Said], arrived: Sequence[float | None]) -> list[Conduct]:
        """`arrived` has the time of each author's first post, or None if this is that."""
        alike = process.cdist(
            [short_gist(post.text) for post in posts],
            self._said.gists,
            scorer=fuzz.ratio,
            score_cutoff=_ALIKE,
            dtype=np.uint8,
        )
        ends = self._ids.searchsorted([post.id for post in posts]).tolist()
        found = []
        for post, since, end, likeness in zip(posts, arrived, ends, alike, strict=True):
            window = slice(max(0, end - CROWD_POSTS), end)
            conduct = self._chorus(post, since, likeness[window].nonzero()[0] + window.start)
            if since is None and (newcomers := self._surge(post, window)):
                conduct = conduct._replace(newcomers=newcomers)
            found.append(conduct)
        return found

    def _chorus(self, post: Said, arrived: float | None, places: NDArray[np.intp]) -> Conduct:
        if len(places) + 1 < FEWEST_AUTHORS:
            return Conduct()
        copies = places[abs(post.at - self._times[places]) <= WINDOW].tolist()
        others = {author for place in copies if (author := self._said.authors[place])}
        others.discard(post.author or "")
        if len(others) + 1 < FEWEST_AUTHORS:
            return Conduct()
        if arrived is not None and abs(post.at - arrived) > _JUST_ARRIVED:
            return Conduct(crowd=len(others) + 1)
        firsts = self._firsts
        new = sum(
            abs(post.at - firsts[each][1]) <= _JUST_ARRIVED for each in others & firsts.keys()
        )
        share = 2 if _letters(post.text) < _CATCHPHRASE_LETTERS else 1
        return Conduct(crowd=len(others) + 1, new_crowd=(new + 1) // share)

    def _surge(self, post: Said, window: slice) -> int:
        """First posts at several times the rate before, in a community that has its regulars."""
        ages = np.abs(post.at - self._times[window])  # a history comes channel by channel
        recent = ages <= _SURGE_SECONDS
        before = len(recent) - np.count_nonzero(recent)
        if len(recent) - before + 1 < FEWEST_NEWCOMERS or before < _LEAST_BASELINE:
            return 0
        is_first = self._are_first[window]
        lately = np.count_nonzero(is_first & recent)
        share = (np.count_nonzero(is_first) - lately) / before
        if lately + 1 < FEWEST_NEWCOMERS or share > _FIRST_DAY_SHARE:
            return 0
        counted = is_first & self._are_telling[window]
        # Copies of one line are a chorus, which is no reason to hold other newcomers.
        newcomers = 1 + len(set(compress(self._said.gists[window], (counted & recent).tolist())))
        usual = np.count_nonzero(counted & ~recent) * _SURGE_SECONDS / (ages.max() - _SURGE_SECONDS)
        return newcomers if newcomers >= max(FEWEST_NEWCOMERS, _SURGE_FACTOR * usual) else 0

    @cached_property
    def _firsts(self) -> Firsts:
        return self._look_up(set(filter(None, self._said.authors)))

    @cached_property
    def _are_first(self) -> NDArray[np.bool]:
        return np.isin(self._ids, [first for first, _ in self._firsts.values()])

    @cached_property
    def _are_telling(self) -> NDArray[np.bool]:
        return np.array(list(map(is_telling, self._said.texts)))
