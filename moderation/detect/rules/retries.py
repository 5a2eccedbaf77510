"""Tell whether a post is a respelling of one that its author sent a while ago."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from rapidfuzz import fuzz, process
from rapidfuzz.distance import LCSseq

from moderation.detect.rules.wording import PIECE
from moderation.domain.conduct import COMPARED_CHARACTERS, Glimpse, Said
from moderation.domain.findings import Findings
from moderation.text.copies import gist, sound

WINDOW = 3600 + 300  # seconds
EARLIER_POSTS = 128
# Likeness, of 100. The more a post looks disguised, the less of the earlier one need show.
_PLAIN, _DISGUISED, _PROBING = 80, 62, 40
# This many earlier posts that are caught, and alike, show an author who is trying spellings.
_PROBES, _PROBE_LIKENESS = 3, 70
_MOST_PROBES = 16
_CAUGHT = 0.5
_SHORTEST_CONTAINED, _SHORTEST_RESPELT_INSIDE = 5, 10
_KEPT = 4


class Earlier(NamedTuple):
    text: str
    likeness: float
    glimpse: Glimpse


def alike(post: Said, findings: Findings, earlier: Sequence[Said]) -> dict[int, float]:
    """The likeness of those that it may be a respelling of, by their ids."""
    recent = [each for each in earlier if each.text and abs(post.at - each.at) <= WINDOW]
    if not (recent and post.text):
        return {}
    readings = {_forms(post.text), _forms(findings.restored[:COMPARED_CHARACTERS] or post.text)}
    found = {
        each.id: max(
            _likeness(*pair)
            for own in readings
            for pair in zip(_forms(each.text), own, strict=True)
        )
        for each in recent
    }
    usual, probing = _least_likeness(findings)
    least = probing if sum(each >= probing for each in found.values()) >= _PROBES else usual
    return {
        each.id: found[each.id]
        for each in recent
        if found[each.id] >= least and (findings.oddness or not _is_cleaned(each.text, post.text))
    }


def respelt(findings: Findings, earlier: Sequence[Earlier]) -> tuple[Glimpse, ...]:
    """`earlier` are the notable posts among those that are `alike`."""
    least, probing = _least_likeness(findings)
    caught = [
        sound
        for sound, _ in (
            _forms(e.text[:COMPARED_CHARACTERS]) for e in earlier if _is_caught(e.glimpse)
        )
    ]
    if len(caught) >= _PROBES and _are_probes(caught[-_MOST_PROBES:]):
        least = probing
    near = [each.glimpse for each in earlier if each.likeness >= least]
    return tuple(sorted(near, key=lambda each: (each.matched, each.score), reverse=True)[:_KEPT])


def _is_cleaned(old: str, new: str) -> bool:
    """Whether it only leaves words out, as asked. One missing character may be a respelling."""
    had, has = PIECE.findall(old.lower()), PIECE.findall(new.lower())
    return len("".join(had)) > len("".join(has)) + 1 and LCSseq.similarity(had, has) == len(has)


def _least_likeness(findings: Findings) -> tuple[int, int]:
    """For most authors, and for one who is trying spellings."""
    return (_DISGUISED, _PROBING) if findings.oddness else (_PLAIN, _DISGUISED)


def _are_probes(sounds: Sequence[str]) -> bool:
    near = process.cdist(sounds, sounds, scorer=fuzz.ratio, score_cutoff=_PROBE_LIKENESS)
    return bool((near > 0).sum(1).max() >= _PROBES)


def _is_caught(glimpse: Glimpse) -> bool:
    return bool(glimpse.matched) or glimpse.score >= _CAUGHT


@lru_cache(16_384)
def _forms(text: str) -> tuple[str, str]:
    return sound(text), gist(text)


def _likeness(old: str, new: str) -> float:
    if len(new) == len(old) and sorted(new) == sorted(old):  # in another order, as 逼傻 is
        return 100
    if len(new) > 1.5 * len(old) and len(old) >= _SHORTEST_CONTAINED:  # it may be padded
        # A long post holds most of a short one by chance, as "switch" does.
        least = _PLAIN if len(old) >= _SHORTEST_RESPELT_INSIDE else 100
        return max(fuzz.ratio(old, new), fuzz.partial_ratio(old, new, score_cutoff=least))
    return fuzz.ratio(old, new)
