"""TextShield's three embeddings, the ways to fuse them, and the networks that read the result."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from moderation.detect.bundle.vocabulary import PADDING, RESERVED, SOUND_SLOTS
from moderation.lab.training.recipe import Networks

MEANING_SIZE = 96
SOUND_SIZE = 48
WIDTH = 160
MEANING, SOUND, SHAPE = range(3)
# The embeddings that are put side by side, for each network that reads them.
_BRANCHES: dict[str, list[tuple[int, ...]]] = {
    "none": [(MEANING,)],
    "early": [(MEANING, SOUND, SHAPE)],
    "intermediate": [(MEANING,), (SOUND,), (SHAPE,)],
}
_DILATIONS = (1, 2, 1, 3)
_FILTER_WIDTHS = (1, 2, 3, 4)


class Embeddings(nn.Module):
    def __init__(self, meanings: Tensor, sounds: Tensor, shapes: Tensor) -> None:
        super().__init__()
        # The trained tables are stored small and scaled up, so that rarely seen rows learn faster.
        self.meaning = nn.Embedding.from_pretrained(meanings * 0.1, freeze=False)
        self.sound = nn.Embedding.from_pretrained(sounds * 0.05, freeze=False)
        self.shape = nn.Embedding.from_pretrained(nn.functional.pad(shapes, (0, 0, RESERVED, 0)))
        self.sizes = [table.shape[1] for table in (meanings, sounds, shapes)]

    def forward(self, features: Tensor, kinds: tuple[int, ...] = (MEANING, SOUND, SHAPE)) -> Tensor:
        vectors = [10 * self.meaning(features[..., 0])] if MEANING in kinds else []
        if SOUND in kinds:
            vectors.append(10 * _pooled(self.sound, features[..., 1 : 1 + SOUND_SLOTS]))
        if SHAPE in kinds:
            vectors.append(0.5 * _pooled(self.shape, features[..., 1 + SOUND_SLOTS :]))
        return torch.cat(vectors, -1)


def _pooled(table: nn.Embedding, ids: Tensor) -> Tensor:
    present = (ids != PADDING).float()
    weights = present * present.sum(-1, keepdim=True).clamp(min=1).rsqrt()
    summed: Tensor = (weights[..., None, :] @ table(ids))[..., 0, :]
    return summed


class Convolution(nn.Module):
    """A residual convolution of width three, as one matrix product, which CPUs run fastest."""

    def __init__(self, dilation: int) -> None:
        super().__init__()
        self.dilation = dilation
        self.norm = nn.LayerNorm(WIDTH)
        self.mix = nn.Linear(3 * WIDTH, WIDTH)

    def forward(self, hidden: Tensor, present: Tensor) -> Tensor:
        # Padding is zeroed like the text's edge, so that its length cannot change a result.
        centre = self.norm(hidden) * present
        edged = nn.functional.pad(centre, (0, 0, self.dilation, self.dilation))
        before, after = edged[:, : -2 * self.dilation], edged[:, 2 * self.dilation :]
        mixed: Tensor = self.mix(torch.cat([before, centre, after], -1))
        return hidden + mixed.relu()


class DeepCnn(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(map(Convolution, _DILATIONS))
        self.norm = nn.LayerNorm(WIDTH)

    def forward(self, hidden: Tensor, present: Tensor) -> Tensor:
        for layer in self.layers:
            hidden = layer(hidden, present)
        encoded: Tensor = self.norm(hidden)
        return encoded


class TextCnn(nn.Module):
    """Kim's (2014): one layer of filters of several widths."""

    def __init__(self) -> None:
        super().__init__()
        count = WIDTH // len(_FILTER_WIDTHS)
        self.filters = nn.ModuleList(nn.Conv1d(WIDTH, count, width) for width in _FILTER_WIDTHS)

    def forward(self, hidden: Tensor, present: Tensor) -> Tensor:
        words = (hidden * present).transpose(1, 2)
        found = [
            filters(nn.functional.pad(words, (width - 1, 0)))
            for filters, width in zip(self.filters, _FILTER_WIDTHS, strict=True)
        ]
        return torch.cat(found, 1).transpose(1, 2).relu()


class BiLstm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.onward, self.backward = (nn.LSTM(WIDTH, WIDTH // 2, batch_first=True) for _ in "ab")

    def forward(self, hidden: Tensor, present: Tensor) -> Tensor:
        # Each text is turned round within its own length, so that neither LSTM starts on padding.
        mirror = (present.sum(1, keepdim=True) - present.cumsum(1)).long().expand_as(hidden)
        behind = self.backward(hidden.gather(1, mirror))[0].gather(1, mirror[..., : WIDTH // 2])
        return torch.cat([self.onward(hidden)[0], behind], -1)


_READERS: dict[str, Callable[[], nn.Module]] = {
    "deep-cnn": DeepCnn,
    "textcnn": TextCnn,
    "bilstm": BiLstm,
}


class Encoder(nn.Module):
    """Early fusion joins the embeddings; intermediate fusion joins what a network makes of each."""

    def __init__(self, embeddings: Embeddings, networks: Networks) -> None:
        super().__init__()
        self.embeddings = embeddings
        self.branches = _BRANCHES[networks.fusion]
        self.width = WIDTH * len(self.branches)
        self.projections = nn.ModuleList(
            nn.Linear(sum(embeddings.sizes[kind] for kind in kinds), WIDTH)
            for kinds in self.branches
        )
        self.readers = nn.ModuleList(_READERS[networks.classifier]() for _ in self.branches)

    def forward(self, features: Tensor) -> Tensor:
        present = (features[..., :1] != PADDING).float()
        parts = zip(self.branches, self.projections, self.readers, strict=True)
        return torch.cat(
            [
                read(project(self.embeddings(features, kinds)), present)
                for kinds, project, read in parts
            ],
            -1,
        )
