"""From a picture's file to what it says."""

import struct
import zlib
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from random import Random

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageColor, ImageFile, ImageOps, PngImagePlugin

from moderation.detect.pictures import reader
from moderation.detect.pictures.decoding import frames_of, smaller_copy
from moderation.detect.pictures.layout import Printed, Strip, paragraphs, with_separators
from moderation.detect.pictures.limits import UnreadError
from moderation.domain.pictures import COPY_DISTANCE, MAX_PICTURE_BYTES, Unread, distance
from tests.detect.pictures.drawn import drawn, qr, saved, scenery

WORDS = "meet at the harbour"
WRAPPED = "the ferry leaves at nine\nso please be there early\nand bring a coat"


@pytest.fixture
def read(moderator):
    return lambda data: moderator.read_pictures([data])[0]


def animation(kind, *texts, **style):
    first, *others = (drawn(text, canvas=(260, 56), **style) for text in texts)
    return saved(first, kind, save_all=True, append_images=others)


def on_glass(ink):
    return drawn(WORDS, ink=ink, paper=(*ImageColor.getrgb(ink), 0), mode="RGBA")


def in_sixteen_bits():
    return Image.fromarray(np.asarray(drawn(WORDS, mode="L", ink=40), np.uint16) * 257)


def with_chunk(chunk):
    data = saved(drawn(WORDS))
    return data[:33] + chunk + data[33:]


def with_long_history():
    notes = PngImagePlugin.PngInfo()
    notes.add_text("XML:com.adobe.xmp", "x" * 3_000_000, zip=True)
    return saved(drawn(WORDS), pnginfo=notes)


FILES = {
    "poor JPEG": lambda: saved(drawn(WORDS), "JPEG", quality=15),
    "progressive CMYK": lambda: saved(drawn(WORDS).convert("CMYK"), "JPEG", progressive=True),
    "JPEG with a depth map": lambda: animation("MPO", WORDS, "not shown"),
    "damaged EXIF": lambda: saved(drawn(WORDS), "JPEG", exif=b"Exif\0\0nonsense"),
    "damaged comment": lambda: with_chunk(b"\0\0\0\3tEXta\0b\0\0\0\0"),
    "an editor's long history": with_long_history,
    "palette": lambda: saved(drawn(WORDS).quantize(4)),
    "lossy WebP": lambda: saved(drawn(WORDS), "WEBP"),
    "lossless WebP": lambda: saved(drawn(WORDS), "WEBP", lossless=True),
    "one bit": lambda: saved(drawn(WORDS, mode="1")),
    "sixteen bits": lambda: saved(in_sixteen_bits()),
    "dark on glass": lambda: saved(on_glass("black")),
    "light on glass": lambda: saved(on_glass("white"), "WEBP"),
    "grey on glass": lambda: saved(on_glass("grey").convert("LA")),
    "GIF on glass": lambda: saved(on_glass("white"), "GIF"),
    "late in a GIF": lambda: animation("GIF", "", " ", WORDS, ""),
    "late and in yellow": lambda: animation("GIF", "", WORDS, ink="yellow"),
    "late in a WebP": lambda: animation("WEBP", "", WORDS, ""),
    "late in a PNG": lambda: animation("PNG", "", WORDS, ""),
    "long screenshot": lambda: saved(drawn(WORDS, canvas=(280, 4600), at=(12, 2115))),
    "across two tiles": lambda: saved(drawn(WORDS, size=16, canvas=(1920, 1080), at=(1010, 500))),
    "small in a large one": lambda: saved(drawn(WORDS, size=12, canvas=(900, 600), at=(600, 400))),
}


@pytest.mark.parametrize("name", FILES)
def test_files_are_read_as_they_are_saved(read, name):
    reading = read(FILES[name]())
    assert (reading.text, reading.unread) == (WORDS, None)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photograph_is_turned_as_a_viewer_turns_it(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    data = saved(scenery(0), "JPEG", exif=exif)
    assert np.array_equal(frames_of(data)[0][0], ImageOps.exif_transpose(Image.open(BytesIO(data))))
    assert not Image.open(BytesIO(smaller_copy(data))).getexif()


@pytest.mark.parametrize("degrees", [0, 14, -25, 90, 180, 270])
def test_wrapped_lines_are_joined_in_order_at_any_angle(read, degrees):
    picture = drawn(WRAPPED).rotate(degrees, Image.Resampling.BICUBIC, True, fillcolor="white")
    assert read(saved(picture)).text == WRAPPED.replace("\n", " ")


@pytest.mark.parametrize(
    ("name", "text"),
    [("rows", "周末我们一起去爬山，记得带上雨伞"), ("columns", "周末我们一起去爬山记得要带上雨伞")],
)
def test_chinese_wraps_with_no_space(read, name, text):
    assert read(Path(__file__).with_name(f"chinese-{name}.png").read_bytes()).text == text


def test_columns_of_a_page_are_kept_apart():
    places = {"one": (0, 0), "three": (400, 0), "two-": (0, 30), "fold": (0, 60), "four": (400, 30)}
    lines = [Printed(text, Strip(x, y, 200, 24, 0)) for text, (x, y) in places.items()]
    joined = ["".join(s + line.text for s, line in with_separators(p)) for p in paragraphs(lines)]
    assert joined == ["one two-fold", "three four"]


def test_each_slide_is_read_once_and_boxed_in_the_copy(read):
    data = animation("GIF", "first slide", "and the second", "first slide")
    reading = read(data)
    assert reading.text == "first slide\nand the second"
    assert Image.open(BytesIO(smaller_copy(data))).size == (260, 2 * 56)
    assert [{y > 0.5 for _, y in each.box} for each in reading.regions] == [{False}, {True}]


def test_qr_codes_are_read_dark_or_light(read):
    for picture in (qr("https://example.org/a"), ImageOps.invert(qr("https://example.org/a"))):
        assert read(saved(picture)).codes == ("https://example.org/a",)


def test_scenery_says_nothing_and_its_copies_hash_alike(read):
    original, other = read(saved(scenery(1))), read(saved(scenery(2)))
    copy = read(saved(scenery(1).resize((170, 128)), "JPEG", quality=30))
    assert original.text == other.text == copy.text == ""
    assert distance(original.hash, copy.hash) <= COPY_DISTANCE < distance(original.hash, other.hash)
    assert read(saved(Image.new("RGB", (1, 1)))).hash is None
    assert read(saved(drawn(WORDS, canvas=(480, 320)))).hash


def test_text_past_the_limit_is_owned_up_to(read, monkeypatch):
    monkeypatch.setattr(reader, "_MOST_TEXT", 15)
    reading = read(saved(drawn(WRAPPED)))
    assert reading.unread is Unread.TOO_MUCH_TEXT
    assert reading.text in WRAPPED.split("\n")


def png_claiming(width, height):
    data = saved(Image.new("L", (1, 1)))
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


def jpeg_claiming(width, height):
    before, marker, after = saved(Image.new("L", (8, 8)), "JPEG").partition(b"\xff\xc0")
    return before + marker + after[:3] + struct.pack(">HH", height, width) + after[7:]


def webp_claiming(chunk, before_its_size):
    return b"RIFF\0\0\0\0WEBP" + chunk + bytes(4) + before_its_size + b"\xff" * 6


def gif_claiming(*sizes):
    frames = (b"," + struct.pack("<4HB", 0, 0, *size, 0) + b"\2\2\x44\1\0" for size in sizes)
    return b"GIF89a\1\0\1\0\x80\0\0" + bytes(6) + b"".join(frames) + b";"


REFUSED = {
    "PNG bomb": (png_claiming(20_000, 20_000), Unread.TOO_MANY_PIXELS),
    "just over": (png_claiming(5001, 5000), Unread.TOO_MANY_PIXELS),
    "a thread": (png_claiming(1_000_000, 1), Unread.TOO_MANY_PIXELS),
    "JPEG bomb": (jpeg_claiming(8000, 8000), Unread.TOO_MANY_PIXELS),
    "lossy WebP bomb": (webp_claiming(b"VP8 ", b"\0\0\0\x9d\1*"), Unread.TOO_MANY_PIXELS),
    "lossless WebP bomb": (webp_claiming(b"VP8L", b"/"), Unread.TOO_MANY_PIXELS),
    "extended WebP bomb": (webp_claiming(b"VP8X", bytes(4)), Unread.TOO_MANY_PIXELS),
    "bomb in a later frame": (gif_claiming((1, 1), (9000, 9000)), Unread.TOO_MANY_PIXELS),
    "many frames": (gif_claiming(*[(1, 1)] * 501), Unread.TOO_MANY_FRAMES),
    "large frames": (gif_claiming(*[(4000, 4000)] * 13), Unread.TOO_MANY_FRAMES),
    "many scans": (jpeg_claiming(8, 8) + b"\xff\xda" * 500, Unread.TOO_MANY_FRAMES),
    "large file": (png_claiming(1, 1) + bytes(MAX_PICTURE_BYTES), Unread.TOO_MANY_BYTES),
    "SVG": (b'<svg xmlns="http://www.w3.org/2000/svg"><text>hi</text></svg>', Unread.UNSUPPORTED),
    "TIFF": (saved(Image.new("L", (1, 1)), "TIFF"), Unread.UNSUPPORTED),
    "empty": (b"", Unread.UNSUPPORTED),
}


@pytest.mark.parametrize("name", REFUSED)
def test_limits_are_checked_before_anything_is_decoded(read, monkeypatch, name):
    data, why = REFUSED[name]
    monkeypatch.setattr(ImageFile.ImageFile, "load", lambda _: pytest.fail("it was decoded"))
    assert read(data).unread is why


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP", "GIF"])
def test_a_damaged_file_is_called_so_or_read(read, kind):
    data, rng = saved(scenery(3, (64, 48)), kind), Random(0)
    assert read(data[: len(data) // 2]).unread is Unread.DAMAGED
    for _ in range(100):
        at = rng.randrange(len(data) if rng.random() < 0.5 else 60)
        with suppress(UnreadError):
            assert frames_of(data[:at] + rng.randbytes(1) + data[at + 1 :])[0][0].shape[2] == 3


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("JPEG", {}),
        ("JPEG", {"progressive": True}),
        *[(kind, {"save_all": True, "append_images": [scenery(4)]}) for kind in ("PNG", "GIF")],
    ],
)
def test_what_a_viewer_shows_of_a_file_that_is_cut_short_is_read(read, kind, options):
    picture = scenery(3)
    picture.paste(drawn(WORDS))
    data = saved(picture, kind, **options)
    data = data[: len(data) * 4 // 5]
    assert (read(data).text, read(data).unread) == (WORDS, Unread.DAMAGED)
    assert Image.open(BytesIO(smaller_copy(data))).size == picture.size
