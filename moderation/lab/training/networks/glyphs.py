"""TextShield's shape embedding: a small CNN over each character's rendered image."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from random import Random

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor, nn

from moderation.domain.errors import InputError
from moderation.lab.training.hardware import Arrays
from moderation.lab.training.stages.fit import Lesson, fit

SHAPE_SIZE = 48
_PIXELS = 24
_BATCH = 128
_COMMON_PARTS = 1200


class GlyphNetwork(nn.Module):
    """Learns by redrawing the image and naming its components, so that 赌 lands near 堵."""

    def __init__(self, parts: int) -> None:
        super().__init__()
        self.encode = nn.Sequential(
            *(nn.Conv2d(1, 16, 3, padding=1), nn.MaxPool2d(2), nn.ReLU()),
            *(nn.Conv2d(16, 32, 3, padding=1), nn.MaxPool2d(2), nn.ReLU()),
            *(nn.Flatten(), nn.Linear(32 * (_PIXELS // 4) ** 2, 256), nn.ReLU()),
            *(nn.Linear(256, SHAPE_SIZE), nn.BatchNorm1d(SHAPE_SIZE, affine=False)),
        )
        self.redraw = nn.Linear(SHAPE_SIZE, _PIXELS**2)
        self.name_parts = nn.Linear(SHAPE_SIZE, parts)

    def loss(self, images: Tensor, parts: Tensor) -> Tensor:
        shapes = self.encode(images)
        drawing = nn.functional.binary_cross_entropy_with_logits(
            self.redraw(shapes), images.flatten(1)
        )
        return 5 * drawing + nn.functional.cross_entropy(self.name_parts(shapes), parts)


def learn_shapes(
    glyphs: str,
    components: Mapping[str, Sequence[str]],
    *,
    font: Path,
    epochs: int,
    checkpoint: Path,
    seed: int,
) -> Tensor:
    """One vector a glyph. Serving looks these up, so it needs no font and no CNN."""
    images = _render(glyphs, font)
    uses = Counter(part for glyph in glyphs for part in components.get(glyph, ()))
    columns = {part: column for column, (part, _) in enumerate(uses.most_common(_COMMON_PARTS))}
    parts = torch.zeros(len(glyphs), len(columns) + 1)
    for row, glyph in enumerate(glyphs):
        present = [columns[part] for part in (glyph, *components.get(glyph, ())) if part in columns]
        parts[row, present or [-1]] = 1 / max(len(present), 1)

    torch.manual_seed(seed)
    network = GlyphNetwork(parts.shape[1])
    splits = max(1, len(glyphs) // _BATCH)
    batches = [rows for _ in range(epochs) for rows in torch.randperm(len(glyphs)).chunk(splits)]

    def show(rows: Tensor, _: Random) -> Arrays:
        return images[rows].numpy(), parts[rows].numpy()

    lesson = Lesson(show, GlyphNetwork.loss)
    fit(network, batches, lesson, learning_rate=4e-3, checkpoint=checkpoint, seed=seed)
    with torch.no_grad():
        return torch.cat([network.encode(chunk) for chunk in images.split(_BATCH)])


def _render(glyphs: str, path: Path) -> Tensor:
    try:
        font = ImageFont.truetype(path, _PIXELS - 1, layout_engine=ImageFont.Layout.BASIC)
    except OSError:
        raise InputError(
            f"{path}: cannot open this font; install fonts-noto-cjk, or name a CJK font with --font"
        ) from None
    images = np.zeros((len(glyphs), 1, _PIXELS, _PIXELS), np.float32)
    for row, glyph in enumerate(glyphs):
        image = Image.new("L", (_PIXELS, _PIXELS))
        ImageDraw.Draw(image).text((_PIXELS / 2, _PIXELS - 4), glyph, 255, font, anchor="ms")
        images[row, 0] = np.asarray(image) / 255
    return torch.from_numpy(images)
