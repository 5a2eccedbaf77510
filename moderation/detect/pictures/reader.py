"""A picture's file in, what it says out."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import zxingcpp

from moderation.detect.pictures.decoding import Pixels, frames_of, grey
from moderation.detect.pictures.finder import Finder
from moderation.detect.pictures.hashing import pdq
from moderation.detect.pictures.layout import Strip, paragraphs, with_separators
from moderation.detect.pictures.limits import UnreadError
from moderation.detect.pictures.recogniser import Recogniser
from moderation.domain.pictures import Box, Point, Reading, Region, Unread
from moderation.domain.posts import MAX_POST_CHARACTERS, storable

_QR = zxingcpp.BarcodeFormats(zxingcpp.BarcodeFormat.QRCode)
# Lengths of text, in the heights of its lines. One holds about a Chinese character, or two letters.
_LONGEST_LINE = 64  # the network's memory grows with the square of it
_MOST_TEXT = 4000


class _Piece(NamedTuple):
    """A line or a QR code."""

    separator: str
    text: str
    box: Box


class PictureReader:
    """It works on the caller's thread, and is safe to share between threads."""

    def __init__(self) -> None:
        self._finder, self._recogniser = Finder(), Recogniser()

    def read(self, data: bytes) -> Reading:
        try:
            frames, is_intact = frames_of(data)
        except UnreadError as error:
            return Reading(unread=error.why)
        # Keyed by their words, since an animation repeats its caption in every frame.
        codes: dict[str, list[_Piece]] = {}
        passages: dict[str, list[_Piece]] = {}
        is_whole = True
        for number, frame in enumerate(frames):
            strips = [p for each in self._finder.find(frame) for p in each.pieces(_LONGEST_LINE)]
            within = _within(strips, _MOST_TEXT / len(frames))
            is_whole &= len(within) == len(strips)
            lines = [line for each in within if (line := self._recogniser.read(frame, each))]
            for paragraph in paragraphs(lines):
                pieces = [
                    _Piece(separator, line.text, _box(line.strip.corners(), frames, number))
                    for separator, line in with_separators(paragraph)
                ]
                passages.setdefault("".join(each.text for each in pieces), pieces)
            for code, corners in _codes(frame):
                codes.setdefault(code, [_Piece("", code, _box(corners, frames, number))])
        text, regions = _written([*passages.values(), *codes.values()])
        why = None if is_whole and len(text) <= MAX_POST_CHARACTERS else Unread.TOO_MUCH_TEXT
        return Reading(
            text=text[:MAX_POST_CHARACTERS],
            regions=tuple(regions),
            codes=tuple(codes),
            hash=pdq(grey(frames[0])),
            unread=why if is_intact else Unread.DAMAGED,
        )


def _within(strips: list[Strip], most: float) -> list[Strip]:
    spent = accumulate(1 + each.length / each.height for each in strips)
    return [strip for strip, total in zip(strips, spent, strict=True) if total <= most]


def _codes(frame: Pixels) -> Iterator[tuple[str, list[Point]]]:
    for code in zxingcpp.read_barcodes(grey(frame), _QR, text_mode=zxingcpp.TextMode.Plain):
        at = code.position
        corners = (at.top_left, at.top_right, at.bottom_right, at.bottom_left)
        yield storable(code.text), [(each.x, each.y) for each in corners]


def _box(corners: Sequence[Point], frames: Sequence[Pixels], number: int) -> Box:
    """In the smaller copy, where the frames stand one below another."""
    shares = (np.array(corners) / frames[number].shape[1::-1]).clip(0, 1)
    in_copy = (shares + np.array([0, number])) / (1, len(frames))
    first, second, third, fourth = ((x, y) for x, y in in_copy.round(5).tolist())
    return first, second, third, fourth


def _written(passages: Iterable[list[_Piece]]) -> tuple[str, list[Region]]:
    text, regions = "", []
    for passage in passages:
        text += "\n" if text else ""
        for piece in passage:
            text += piece.separator + piece.text
            regions.append(Region(start=len(text) - len(piece.text), end=len(text), box=piece.box))
    return text, regions
