"""Open a picture's file, and refuse it by its headers if decoding would cost too much."""

import struct
from collections.abc import Iterator
from io import BytesIO
from itertools import islice

from PIL.GifImagePlugin import GifImageFile
from PIL.ImageFile import ImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile
from PIL.WebPImagePlugin import WebPImageFile

from moderation.domain.errors import InputError
from moderation.domain.pictures import (
    MAX_ANIMATION_PIXELS,
    MAX_FRAMES,
    MAX_JPEG_PIXELS,
    MAX_PICTURE_BYTES,
    MAX_PIXELS,
    MAX_SIDE,
    WHY_UNREAD,
    Unread,
)

_JPEG_SCAN = b"\xff\xda"
_PNG_START = 8
# Viewers pass over the other chunks, where Pillow gives up on one that is damaged or very large.
_PNG_SHOWN = {b"IHDR", b"PLTE", b"tRNS", b"eXIf", b"IDAT", b"acTL", b"fcTL", b"fdAT", b"IEND"}
_WEBP_SIDE = 2**14 - 1
_GIF_FRAME, _GIF_EXTENSION, _GIF_END = b",!;"


class UnreadError(InputError):
    def __init__(self, why: Unread) -> None:
        super().__init__(f"the picture cannot be read: {WHY_UNREAD[why]}")
        self.why = why


def opened(data: bytes) -> tuple[ImageFile, int]:
    """The picture, not yet decoded, and the number of its frames."""
    if len(data) > MAX_PICTURE_BYTES:
        raise UnreadError(Unread.TOO_MANY_BYTES)
    kind = _format_of(data)
    if kind is GifImageFile:
        # A frame may outgrow the header, which Pillow finds out only as it decodes.
        sizes = list(islice(_gif_sizes(data), MAX_FRAMES + 2))
        _vet((max(w for w, _ in sizes), max(h for _, h in sizes)), len(sizes) - 1)
    if kind is WebPImageFile:
        _vet(_webp_size(data), 1)  # libwebp makes room for it twice over as soon as it is opened
    image = kind(BytesIO(_without_metadata(data) if kind is PngImageFile else data))
    if kind is JpegImageFile:
        _vet(image.size, 1, MAX_JPEG_PIXELS)
        if data.count(_JPEG_SCAN) > MAX_FRAMES:  # each scan is a pass over every pixel
            raise UnreadError(Unread.TOO_MANY_FRAMES)
        return image, 1
    # Pillow would count a GIF's frames by walking through it, and trip where it is cut short.
    frames = len(sizes) - 1 if kind is GifImageFile else getattr(image, "n_frames", 1)
    _vet(image.size, frames)
    return image, frames


def _format_of(data: bytes) -> type[ImageFile]:
    """No other decoder of Pillow's ever sees a stranger's bytes."""
    if data.startswith(b"\x89PNG"):
        return PngImageFile
    if data.startswith(b"\xff\xd8"):
        return JpegImageFile
    if data.startswith(b"GIF8"):
        return GifImageFile
    if data.startswith(b"RIFF") and data.startswith(b"WEBP", 8):
        return WebPImageFile
    raise UnreadError(Unread.UNSUPPORTED)


def _vet(size: tuple[int, int], frames: int, most_pixels: int = MAX_PIXELS) -> None:
    pixels = size[0] * size[1]
    if pixels > most_pixels or max(size) > MAX_SIDE:
        raise UnreadError(Unread.TOO_MANY_PIXELS)
    if frames > MAX_FRAMES or frames * pixels > MAX_ANIMATION_PIXELS:
        raise UnreadError(Unread.TOO_MANY_FRAMES)


def _without_metadata(png: bytes) -> bytes:
    kept, at = bytearray(png[:_PNG_START]), _PNG_START
    while at < len(png):
        end = at + 12 + int.from_bytes(png[at : at + 4])
        if png[at + 4 : at + 8] in _PNG_SHOWN:
            kept += png[at:end]
        at = end
    return bytes(kept)


def _webp_size(data: bytes) -> tuple[int, int]:
    if data.startswith(b"VP8X", 12):  # extended
        return int.from_bytes(data[24:27], "little") + 1, int.from_bytes(data[27:30], "little") + 1
    if data.startswith(b"VP8L", 12):  # lossless
        [both] = struct.unpack_from("<I", data, 21)
        return (both & _WEBP_SIDE) + 1, (both >> 14 & _WEBP_SIDE) + 1
    width, height = struct.unpack_from("<HH", data, 26)
    return width & _WEBP_SIDE, height & _WEBP_SIDE


def _gif_sizes(data: bytes) -> Iterator[tuple[int, int]]:
    """The size of the screen, and then how far each frame reaches."""

    def palette(flags: int) -> int:
        return 6 << (flags & 7) if flags & 128 else 0

    width, height, flags = struct.unpack_from("<HHB", data, 6)
    yield width, height
    at = 13 + palette(flags)
    while at < len(data) and (block := data[at]) != _GIF_END:
        if block == _GIF_FRAME and at + 10 <= len(data):
            left, top, width, height, flags = struct.unpack_from("<4HB", data, at + 1)
            yield left + width, top + height
            at += 11 + palette(flags)
        elif block == _GIF_EXTENSION:
            at += 2
        else:
            at += 1
            continue
        while at < len(data) and data[at]:
            at += 1 + data[at]
        at += 1
