"""Pretrained transformers: the teacher, the second opinions, and the first meaning vectors."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
from torch import Tensor, nn
from transformers import AutoModel, AutoTokenizer

from moderation.detect.bundle import HEADS
from moderation.domain.verdicts import Language
from moderation.lab.training.export import export
from moderation.lab.training.material import keys_of
from moderation.lab.training.recipe import Pretrained
from moderation.text.words import is_han

MOST_PIECES = 256


class SecondOpinionNetwork(nn.Module):
    """The first layers of a BERT, with only the word pieces that folded text can hold."""

    def __init__(self, settings: Pretrained) -> None:
        super().__init__()
        self.bert = AutoModel.from_pretrained(
            settings.model,
            num_hidden_layers=settings.layers,
            add_pooling_layer=False,
            hidden_dropout_prob=0.0,  # about one pass over the data leaves nothing to memorise
            attention_probs_dropout_prob=0.0,
        )
        pieces = AutoTokenizer.from_pretrained(settings.model).get_vocab()
        kept = sorted(filter(_can_occur, pieces), key=pieces.__getitem__)
        self.tokenizer = _word_piece_tokenizer(kept)
        vectors = self.bert.embeddings.word_embeddings.weight[[pieces[piece] for piece in kept]]
        self.bert.embeddings.word_embeddings = nn.Embedding.from_pretrained(vectors.detach())
        if settings.frozen_layers:
            self.bert.embeddings.requires_grad_(False)
            self.bert.encoder.layer[: settings.frozen_layers].requires_grad_(False)
        width = self.bert.config.hidden_size
        self.attend = nn.Linear(width, 1)
        self.head = nn.Linear(width, len(HEADS))

    def forward(self, pieces: Tensor) -> Tensor:
        padding = (pieces == 0) * -1e4
        hidden = self.bert.embeddings(input_ids=pieces, token_type_ids=torch.zeros_like(pieces))
        for layer in self.bert.encoder.layer:
            hidden = layer(hidden, padding[:, None, None, :])[0]
        # Attention, not a mean, so that kind words do not water down one harmful phrase.
        attention = (self.attend(hidden) + padding[..., None]).softmax(1)
        logits: Tensor = self.head((attention * hidden).sum(1))
        return logits

    def encode(self, texts: Sequence[str]) -> Tensor:
        pieces = [torch.tensor(self.tokenizer.encode(text).ids) for text in texts]
        return nn.utils.rnn.pad_sequence(pieces, batch_first=True)


def export_transformer(network: nn.Module, path: Path) -> None:
    example = (torch.ones(1, 9, dtype=torch.long), [None, "pieces"])
    export(network, {"pieces": example}, ["logits"], path, quantise=["MatMul", "Gather"])


def meaning_vectors(
    words: Sequence[str], size: int, sources: Mapping[Language, Pretrained]
) -> Tensor:
    """Each language's pretrained word vectors, cut to their `size` principal components."""
    vectors = torch.randn(len(words), size) * 0.3
    for language, settings in sources.items():
        network = SecondOpinionNetwork(settings)
        table = network.bert.embeddings.word_embeddings.weight
        rows = [
            row
            for row, word in enumerate(words)
            if word[:1].isalpha() and is_han(word) == (language is Language.CHINESE)
        ]
        full = torch.stack(
            [table[network.tokenizer.encode(words[row]).ids[1:-1]].mean(0) for row in rows]
        )
        full = nn.functional.normalize(full - full.mean(0))
        reduced = full @ torch.linalg.svd(full, full_matrices=False).Vh[:size].T
        vectors[rows, : reduced.shape[1]] = reduced / reduced.std()
    return vectors


def _can_occur(piece: str) -> bool:
    if piece in ("[PAD]", "[UNK]", "[CLS]", "[SEP]"):
        return True
    bare = piece.removeprefix("##") or piece
    return keys_of(bare) == [bare] and (bare == piece or bare.isascii())


def _word_piece_tokenizer(pieces: Sequence[str]) -> Tokenizer:
    ids = {piece: index for index, piece in enumerate(pieces)}
    tokenizer = Tokenizer(models.WordPiece(ids, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(
        ("[SEP]", ids["[SEP]"]), ("[CLS]", ids["[CLS]"])
    )
    tokenizer.enable_truncation(MOST_PIECES)
    return tokenizer
