"""From a file's bytes to the pixels that a person would see."""

import math
import struct
from io import BytesIO

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from moderation.detect.pictures.limits import UnreadError, opened
from moderation.domain.pictures import Unread

Pixels = NDArray[np.uint8]

_FINEST = 3_000_000  # the pixels that a larger picture is reduced towards
_NARROWEST = 1000  # though never below this width, which a long screenshot needs
_MOST_FRAMES_READ = 8
_GLANCE_SIDE = 192
_EDGE = 48  # the step in brightness that could be a letter's outline
_FEWEST_NEW_EDGES = 40
_BACKDROPS = np.array([255, 0, 128, 192, 64])
_COPY_PIXELS = 1_000_000
_COPY_WIDTH, _COPY_HEIGHT = 480, 16_000  # a tall copy stays wide enough to read
_JPEG_END = b"\xff\xd9"
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def frames_of(data: bytes) -> tuple[list[Pixels], bool]:
    """Upright, opaque and in RGB. Of an animation, the first frame and those that add most.

    With them comes whether the file is whole, since viewers show the start of one that is not.
    """
    try:
        image, count = opened(data)
        chosen, is_whole = _telling_frames(image, count) if count > 1 else ([0], True)
        if count > 1:
            image, _ = opened(data)  # Pillow cannot rewind every animated PNG
        try:
            return [_frame(image, number, _FINEST / len(chosen)) for number in chosen], is_whole
        except OSError:
            if image.format != "JPEG":
                raise
            # Pillow's own switch for this would hold for the whole program that uses the library.
            return [_frame(opened(data + _JPEG_END)[0], 0, _FINEST)], False
    except UnreadError:
        raise
    except MemoryError:
        raise UnreadError(Unread.TOO_MANY_PIXELS) from None
    except Exception as error:  # Pillow's parsers raise a dozen kinds
        raise UnreadError(Unread.DAMAGED) from error


def smaller_copy(data: bytes) -> bytes:
    """A JPEG of what was read, with none of the file's metadata. Frames stand one below another."""
    frames, _ = frames_of(data)
    height, width = frames[0].shape[:2]
    fitting = math.sqrt(_COPY_PIXELS / (width * height * len(frames)))
    scale = min(1, max(fitting, _COPY_WIDTH / width), _COPY_HEIGHT / (height * len(frames)))
    size = max(1, round(width * scale)), max(1, round(height * scale))
    sheet, copy = np.vstack([resized(each, *size) for each in frames]), BytesIO()
    Image.fromarray(sheet).save(copy, "JPEG", quality=75)
    return copy.getvalue()


def scaled(pixels: Pixels, scale: float) -> Pixels:
    height, width = pixels.shape[:2]
    return resized(pixels, max(1, round(width * scale)), max(1, round(height * scale)))


def resized(pixels: Pixels, width: int, height: int) -> Pixels:
    """OpenCV averages areas quickly only when it halves, so that does most of the way."""
    while pixels.shape[1] >= 2 * width and pixels.shape[0] >= 2 * height:
        even = pixels[: pixels.shape[0] & ~1, : pixels.shape[1] & ~1]
        pixels = np.asarray(cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    return np.asarray(cv2.resize(pixels, (width, height), interpolation=cv2.INTER_LINEAR))


def grey(pixels: Pixels) -> Pixels:
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))


def _frame(image: Image.Image, number: int, most_pixels: float) -> Pixels:
    by = _reduction(image, most_pixels)
    image.draft("RGB", (image.width // by, image.height // by))  # only a JPEG heeds it
    image.seek(number)
    frame = _in_eight_bits(image)
    if (by := _reduction(frame, most_pixels)) > 1:
        frame = frame.reduce(by)
    if (turn := _UPRIGHT.get(_orientation(image))) is not None:
        frame = frame.transpose(turn)
    return np.asarray(_opaque(frame))


def _reduction(image: Image.Image, most_pixels: float) -> int:
    by = round(math.sqrt(image.width * image.height / most_pixels))
    return max(1, min(by, min(image.size) // _NARROWEST))


def _orientation(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # viewers show a picture whose metadata is damaged
        return 1


def _in_eight_bits(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # Pillow would cut 16 bits of grey off at 255
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    mode = "RGBA" if image.has_transparency_data else "RGB"
    return image if image.mode == mode else image.convert(mode)


def _opaque(image: Image.Image) -> Image.Image:
    """A chat may be light or dark, so the backdrop is the grey that hides least of the picture."""
    if image.mode != "RGBA":
        return image
    shown = np.array(image.convert("L").histogram(mask=image.getchannel("A")))
    hidden = np.maximum(0, 96 - np.abs(_BACKDROPS[:, None] - np.arange(256))) @ shown
    level = int(_BACKDROPS[hidden.argmin()])
    backdrop = Image.new("RGB", image.size, (level, level, level))
    backdrop.paste(image, mask=image)
    return backdrop


def _telling_frames(image: Image.Image, count: int) -> tuple[list[int], bool]:
    """Text is made of sharp edges, so each choice is the frame with the most new ones.

    With them comes whether every frame could be decoded.
    """
    found = []
    for number in range(count):
        try:
            image.seek(number)
            image.load()
        except (OSError, EOFError, SyntaxError, IndexError, ValueError, struct.error):
            break
        glance = _in_eight_bits(image).resize((_GLANCE_SIDE,) * 2, Image.Resampling.NEAREST)
        # In each colour, since yellow is nearly as bright as white.
        levels = np.array([np.asarray(band) for band in _opaque(glance).split()], np.int16)
        found.append(np.abs(np.diff(levels)).max(0).ravel() > _EDGE)
    edges, chosen = np.array(found), [0]
    while found and len(chosen) < _MOST_FRAMES_READ:
        edges &= ~edges[chosen[-1]]
        new = np.count_nonzero(edges, axis=1)
        if new.max() < _FEWEST_NEW_EDGES:
            break
        chosen.append(int(new.argmax()))
    return sorted(chosen), len(found) == count
