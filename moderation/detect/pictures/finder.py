"""Find the lines of text in a picture.

The network's time grows with the pixels that it is given, so it first gets a reduced picture. It
gets a larger one only if there is a sign of text too small for that.
"""

import math
from collections.abc import Iterator
from heapq import nlargest
from itertools import compress, product

import cv2
import numpy as np
from numpy.typing import NDArray

from moderation.detect.pictures.decoding import Pixels, grey, scaled
from moderation.detect.pictures.layout import Strip, offsets
from moderation.detect.pictures.networks import as_input, load

Chances = NDArray[np.float32]

_FIRST_PIXELS, _LEAST_SCALE = 110_000, 0.45
_SMALL = 12  # as the network sees it, the height of a line whose neighbours it may miss or merge
_SAMPLED_BELOW = 0.6  # the scale at which it may see nothing of text that a person can read
_STROKE, _CELL, _CROWDED = np.ones((5, 5), np.uint8), 8, 12
_WINDOW, _PIXELS_A_WINDOW = (192, 96), 400_000
_STRIDE = 32
_TILE, _OVERLAP = 1024, 128  # they bound its memory
_INSIDE, _SURE, _GROWTH, _MOST_LINES = 0.3, 0.5, 1.6, 1000  # PaddleOCR's own


class Finder:
    def __init__(self) -> None:
        self._network = load("PP-OCRv6_det_small")

    def find(self, pixels: Pixels) -> list[Strip]:
        """The largest letters come first."""
        height, width = pixels.shape[:2]
        scale = min(max(math.sqrt(_FIRST_PIXELS / (width * height)), _LEAST_SCALE), 1)
        found = self._look(pixels, scale)
        is_small = any(_is_long(each) and each.height * scale < _SMALL for each in found)
        if is_small or (scale < _SAMPLED_BELOW and self._has_missed(pixels, found)):
            closer = self._look(pixels, 2 * scale)
            found = closer + _apart(found, closer)
        return sorted(found, key=lambda each: -each.height)

    def _has_missed(self, pixels: Pixels, found: list[Strip]) -> bool:
        """Whether a few small samples, at full size, hold a line that was overlooked or merged."""
        across, down = _WINDOW
        for left, top in _busiest(pixels, found):
            sample = self._look(pixels[top : top + down, left : left + across], 1)
            for line in (each.moved(left, top) for each in sample if _is_long(each)):
                if _apart([line], [each for each in found if each.height < 1.5 * line.height]):
                    return True
        return False

    def _look(self, pixels: Pixels, scale: float) -> list[Strip]:
        seen = scaled(pixels, scale)
        height, width = seen.shape[:2]
        padded = np.pad(seen, ((0, -height % _STRIDE), (0, -width % _STRIDE), (0, 0)), "edge")
        chances = np.zeros(padded.shape[:2], np.float32)
        for top, left in product(*map(_tiles, chances.shape)):
            tile = np.s_[top : top + _TILE, left : left + _TILE]
            found = self._network(x=as_input(padded[tile]))[0][0, 0]
            # A tile can overlook the stub of a line that its neighbour sees whole.
            chances[tile] = np.maximum(chances[tile], found)
        return nlargest(_MOST_LINES, _strips(chances[:height, :width], scale), lambda s: s.length)


def _is_long(strip: Strip) -> bool:
    """Specks in a photograph pass for a character or two, but seldom for a line."""
    return strip.length > 3 * strip.height


def _busiest(pixels: Pixels, found: list[Strip]) -> Iterator[tuple[int, int]]:
    """The corners of windows on where thin strokes crowd much more than they do above and below.

    The first may lie on text that was found, since a paragraph can be mistaken for one line.
    """
    levels = grey(pixels)
    strokes = cv2.subtract(
        cv2.morphologyEx(levels, cv2.MORPH_CLOSE, _STROKE),
        cv2.morphologyEx(levels, cv2.MORPH_OPEN, _STROKE),
    )
    cells = scaled(np.asarray(strokes), 1 / _CELL).astype(np.float32)
    crowding = cv2.blur(cells, (9, 2)) - cv2.blur(cells, (9, 15))
    across, down = _WINDOW
    for _ in range(math.ceil(levels.size / _PIXELS_A_WINDOW)):
        _, most, _, (x, y) = cv2.minMaxLoc(crowding)
        if most < _CROWDED:
            return
        left, top = max(0, x * _CELL - across // 2), max(0, y * _CELL - down // 2)
        crowding[top // _CELL : (top + down) // _CELL, left // _CELL : (left + across) // _CELL] = 0
        yield left, top
        for each in filter(_is_long, found):
            cv2.fillConvexPoly(crowding, (np.array(each.corners()) / _CELL).astype(np.int32), 0)


def _tiles(side: int) -> range:
    """Where each starts."""
    return range(0, max(1, side - _OVERLAP), _TILE - _OVERLAP)


def _strips(chances: Chances, scale: float) -> Iterator[Strip]:
    """The network marks the core of each line, which is grown back to the line's full size."""
    cores = (chances > _INSIDE).astype(np.uint8)
    for outline in cv2.findContours(cores, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        left, top, across, down = cv2.boundingRect(outline)
        around = chances[top : top + down, left : left + across]
        (x, y), (length, height), degrees = cv2.minAreaRect(outline)
        if height > length:
            length, height, degrees = height, length, degrees + 90
        length, height = length + 1, height + 1
        if length < 4 or around[around > _INSIDE].mean() < _SURE:
            continue
        # A line is taken to run rightwards or downwards. A lone character is taken to be upright.
        degrees = (degrees + 60) % 180 - 60
        if degrees > 45 and length < 1.5 * height:
            length, height, degrees = height, length, degrees - 90
        growth = _GROWTH * length * height / (length + height)
        sizes = (x + 0.5, y + 0.5, length + growth, height + growth)
        yield Strip._make([*(each / scale for each in sizes), math.radians(degrees)])


def _apart(strips: list[Strip], others: list[Strip]) -> list[Strip]:
    """Those that are not a second sighting of one of the others."""
    if not (strips and others):
        return strips
    along, down = offsets(strips, others)
    _, _, length, height, _ = np.array(others).T
    _, _, own_length, _, _ = np.array(strips).T[:, :, None]
    is_seen = (np.abs(down) < height / 2) & (np.abs(along) < np.maximum(length, own_length) / 2)
    return list(compress(strips, ~is_seen.any(axis=1)))
