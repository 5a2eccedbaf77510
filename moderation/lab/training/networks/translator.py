"""TextShield's translator: an LSTM encoder and decoder with Bahdanau's additive attention.

The paper's learnt from millions of pairs. To learn from thousands, this one also sees where it
attended a step before, and can copy the word that it attends to.
"""

from pathlib import Path

import torch
from torch import Tensor, nn

from moderation.detect.bundle import names
from moderation.detect.bundle.vocabulary import FEATURES, PADDING, UNKNOWN
from moderation.detect.restore.translator import BEAM
from moderation.lab.training.networks.encoders import WIDTH, Embeddings, Encoder
from moderation.lab.training.networks.export import export, word_input
from moderation.lab.training.networks.fast import NEVER
from moderation.lab.training.recipe import Networks

_ATTENTION_SIZE = 48
_WORD_SIZE = 64
_MEMORY = WIDTH + _WORD_SIZE
_LIKENESS = 0.1
_STRIDES = (0.0, 7.0, 3.0, 1.0)  # at first, its liking for a move of 0 to 3 words
_COPYING = 4.0


class TranslatorNetwork(nn.Module):
    """`outputs` has the features of each word that it can write, the end and UNKNOWN first."""

    def __init__(self, embeddings: Embeddings, outputs: Tensor) -> None:
        super().__init__()
        self.outputs = nn.Buffer(outputs, persistent=False)
        columns = torch.full([embeddings.meaning.num_embeddings], UNKNOWN)
        columns[outputs[:, 0]] = torch.arange(len(outputs))
        self.columns = nn.Buffer(columns, persistent=False)
        self.encoder = Encoder(embeddings, Networks(classifier="bilstm"))
        self.spell = nn.Linear(sum(embeddings.sizes), _WORD_SIZE)
        self.prior = nn.Parameter(torch.zeros(len(outputs)))
        self.key, self.query = (nn.Linear(size, _ATTENTION_SIZE) for size in (_MEMORY, WIDTH))
        self.align = nn.Linear(_ATTENTION_SIZE, 1, bias=False)
        self.strides = nn.Parameter(torch.tensor(_STRIDES) / 10)
        self.cell = nn.LSTMCell(_WORD_SIZE + _MEMORY, WIDTH)
        self.expect = nn.Sequential(
            nn.Linear(WIDTH + _MEMORY, 2 * WIDTH), nn.ReLU(), nn.Linear(2 * WIDTH, _WORD_SIZE + 1)
        )

    def encode(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Each word's annotation and its key, with one place more for the text's end."""
        features = nn.functional.pad(features, (0, 0, 0, 1))
        read = torch.cat([self.encoder(features), self._spelled(features)], -1)
        memory = read * (features[..., :1] != PADDING)
        return memory, self.key(memory)

    def table(self) -> Tensor:
        """Made from the three embeddings, so that it can write a word by its sound or shape."""
        return self._spelled(self.outputs)

    def _spelled(self, features: Tensor) -> Tensor:
        vectors = self.spell(self.encoder.embeddings(features))
        return nn.functional.layer_norm(vectors, [_WORD_SIZE])

    def step(
        self,
        previous: Tensor,
        state: Tensor,
        attention: Tensor,
        memory: Tensor,
        keys: Tensor,
        source: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The context, state and attention after one more word. All are zeros at the start."""
        hidden, cell = state.unbind(1)
        energy = self.align((keys + self.query(hidden)[:, None]).tanh())[..., 0]
        # At the start it attends to the place before the first word.
        before = torch.cat([1 - attention.sum(1, keepdim=True), attention], 1)
        for stride, liking in enumerate(self.strides.unbind()):
            shifted = nn.functional.pad(before, (stride, 0))[:, 1 : 1 + energy.shape[1]]
            energy = energy + 10 * liking * shifted
        past_end = nn.functional.pad(source == PADDING, (1, 0))
        attention = energy.masked_fill(past_end, NEVER).softmax(1)
        context = (attention[:, None] @ memory)[:, 0]
        state = torch.stack(self.cell(torch.cat([previous, context], 1), (hidden, cell)), 1)
        return torch.cat([state[:, 0], context], 1), state, attention

    def logits(self, contexts: Tensor, attentions: Tensor, source: Tensor, table: Tensor) -> Tensor:
        """For [text, step] contexts, the logit of each output."""
        word, copying = self.expect(contexts).split([_WORD_SIZE, 1], -1)
        copied = self.columns[nn.functional.pad(source.long(), (0, 1))][:, None].expand_as(
            attentions
        )
        # It starts from the words that sound and look like the one that it attends to.
        written: Tensor = (
            0.3 * word + _LIKENESS * contexts[..., -_WORD_SIZE:]
        ) @ table.T + 10 * self.prior
        return written.float().scatter_add(2, copied, (_COPYING + 4 * copying.float()) * attentions)

    def forward(self, features: Tensor, meant: Tensor) -> Tensor:
        """Teacher forcing: the log-chance of each word of `meant`, given those before it."""
        (memory, keys), table, source = self.encode(features), self.table(), features[..., 0]
        answers = self.columns[meant]
        state = memory.new_zeros(len(source), 2, WIDTH)
        attention = memory.new_zeros(memory.shape[:2])
        contexts, attentions = [], []
        for previous in table[nn.functional.pad(answers, (1, -1))].unbind(1):
            context, state, attention = self.step(previous, state, attention, memory, keys, source)
            contexts.append(context)
            attentions.append(attention)
        logits = self.logits(torch.stack(contexts, 1), torch.stack(attentions, 1), source, table)
        return -nn.functional.cross_entropy(
            logits.flatten(0, 1), answers.flatten(), reduction="none"
        ).view_as(answers)


class _Encoding(nn.Module):
    def __init__(self, network: TranslatorNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, features: Tensor) -> tuple[Tensor, ...]:
        memory, keys = self.network.encode(features)
        return memory, keys, torch.zeros_like(memory[:, :1, :WIDTH]).expand(-1, 2, -1)


class _Decoding(nn.Module):
    def __init__(self, network: TranslatorNetwork) -> None:
        super().__init__()
        self.network = network
        self.table = network.table().detach()

    def forward(
        self,
        previous: Tensor,
        state: Tensor,
        attention: Tensor,
        memory: Tensor,
        keys: Tensor,
        source: Tensor,
    ) -> tuple[Tensor, ...]:
        network, last = self.network, self.table[self.network.columns[previous.long()]]
        context, state, attention = network.step(last, state, attention, memory, keys, source)
        logits = network.logits(context[:, None], attention[:, None], source, self.table)[:, 0]
        chances, columns = logits.log_softmax(1).topk(BEAM)
        return chances, network.outputs[:, 0][columns], state, attention


def export_translator(network: TranslatorNetwork, folder: Path) -> None:
    inputs = {"features": word_input(FEATURES)}
    features = inputs["features"][0]
    encoding, path = _Encoding(network), folder / names.TRANSLATOR_ENCODER
    export(encoding, inputs, ["memory", "keys", "state"], path, quantise=["Gather"])
    memory, keys, state = (each.detach().contiguous() for each in encoding(features))
    step: dict[str, tuple[Tensor, list[str | None]]] = {
        "previous": (torch.zeros(3, dtype=torch.int32), ["texts"]),
        "state": (state, ["texts"]),
        "attention": (torch.zeros(3, 10), ["texts", "places"]),
        "memory": (memory, ["texts", "places"]),
        "keys": (keys, ["texts", "places"]),
        "source": (features[..., 0].contiguous(), ["texts", "words"]),
    }
    outputs = ["chances", "written", "next_state", "next_attention"]
    export(
        _Decoding(network), step, outputs, folder / names.TRANSLATOR_DECODER, quantise=["Gather"]
    )
