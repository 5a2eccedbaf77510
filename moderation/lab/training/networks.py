"""The restorer and the fast classifier. Both read words by meaning, sound and shape."""

import torch
from torch import Tensor, nn

from moderation.detect.bundle import HEADS
from moderation.detect.links import LINKS
from moderation.detect.vocabulary import PADDING, RESERVED, SOUND_BUCKETS, SOUND_SLOTS

MEANING_SIZE = 96
_SOUND_SIZE = 48
_WIDTH = 160
_DILATIONS = (1, 2, 1, 3)
_READING_SIZE = 64
_FILTERS = 256
_NEVER = -1e4


class Fusion(nn.Module):
    """TextShield's early fusion: the three embeddings side by side, then one projection."""

    def __init__(self, meanings: Tensor, shapes: Tensor) -> None:
        super().__init__()
        self.meaning = nn.Embedding.from_pretrained(meanings.clone() * 0.1, freeze=False)
        self.sound = nn.Embedding.from_pretrained(
            torch.randn(SOUND_BUCKETS, _SOUND_SIZE) * 0.05, freeze=False
        )
        self.shape = nn.Embedding.from_pretrained(nn.functional.pad(shapes, (0, 0, RESERVED, 0)))
        self.project = nn.Linear(MEANING_SIZE + _SOUND_SIZE + shapes.shape[1], _WIDTH)

    def forward(self, features: Tensor) -> Tensor:
        # The trained tables are stored small and scaled up, so that rarely seen rows learn faster.
        meaning = 10 * self.meaning(features[..., 0])
        sound = 10 * _pooled(self.sound, features[..., 1 : 1 + SOUND_SLOTS])
        shape = 0.5 * _pooled(self.shape, features[..., 1 + SOUND_SLOTS :])
        fused: Tensor = self.project(torch.cat([meaning, sound, shape], -1))
        return fused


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
        self.norm = nn.LayerNorm(_WIDTH)
        self.mix = nn.Linear(3 * _WIDTH, _WIDTH)

    def forward(self, hidden: Tensor, present: Tensor) -> Tensor:
        # Padding is zeroed like the text's edge, so that its length cannot change a result.
        centre = self.norm(hidden) * present
        edged = nn.functional.pad(centre, (0, 0, self.dilation, self.dilation))
        before, after = edged[:, : -2 * self.dilation], edged[:, 2 * self.dilation :]
        mixed: Tensor = self.mix(torch.cat([before, centre, after], -1))
        return hidden + mixed.relu()


class Encoder(nn.Module):
    def __init__(self, meanings: Tensor, shapes: Tensor) -> None:
        super().__init__()
        self.fusion = Fusion(meanings, shapes)
        self.layers = nn.ModuleList(map(Convolution, _DILATIONS))
        self.norm = nn.LayerNorm(_WIDTH)

    def forward(self, features: Tensor) -> Tensor:
        present = (features[..., :1] != PADDING).float()
        hidden: Tensor = self.fusion(features)
        for layer in self.layers:
            hidden = layer(hidden, present)
        encoded: Tensor = self.norm(hidden)
        return encoded


class RestorerNetwork(nn.Module):
    """Scores each word's readings against its context, in one pass over the text."""

    def __init__(self, meanings: Tensor, shapes: Tensor) -> None:
        super().__init__()
        self.encoder = Encoder(meanings, shapes)
        self.expect = nn.Sequential(
            nn.Linear(_WIDTH, _FILTERS), nn.ReLU(), nn.Linear(_FILTERS, _READING_SIZE + LINKS)
        )
        self.word = nn.Embedding.from_pretrained(meanings[:, :_READING_SIZE] * 0.05, freeze=False)

    def forward(self, features: Tensor, readings: Tensor) -> Tensor:
        """Log-probabilities of shape [text, word, slot]."""
        word, link = self.expect(self.encoder(features)).split([_READING_SIZE, LINKS], -1)
        readings = readings.long()
        fits = (word[..., None, :] @ self.word(readings // LINKS).transpose(-1, -2))[..., 0, :]
        logits: Tensor = 2 * fits + link.gather(-1, readings % LINKS)
        return logits.masked_fill(readings == 0, _NEVER).log_softmax(-1)


class ClassifierNetwork(nn.Module):
    """A TextCNN. It pools by maximum, so that no amount of harmless text outweighs a phrase."""

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = encoder
        self.filters = nn.Sequential(nn.Linear(_WIDTH, _FILTERS), nn.ReLU())
        self.head = nn.Sequential(
            nn.Dropout(0.2), nn.Linear(_FILTERS, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, len(HEADS))
        )
        self.evidence = nn.Linear(_FILTERS, 1)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Logits [text, HEADS], and the logit that each word is what makes its text harmful."""
        present = features[..., :1] != PADDING
        found = self.filters(self.encoder(features)) * present
        evidence = self.evidence(found).masked_fill(~present, _NEVER)
        return self.head(found.amax(1)), evidence[..., 0]
