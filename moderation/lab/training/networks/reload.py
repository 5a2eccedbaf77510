"""Turn a bundle's ONNX files back into torch networks, so that training can go on."""

from collections import defaultdict, deque

import numpy as np
import onnx
import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from transformers import BertConfig, BertModel

from moderation.detect.bundle.vocabulary import UNKNOWN
from moderation.domain.errors import BundleError
from moderation.lab.training.networks.pretrained import NO_DROPOUT, SecondOpinionNetwork
from moderation.lab.training.networks.prune import resize

_PRODUCTS = {"MatMul", "MatMulInteger"}
_NEVER_SEEN = torch.tensor(-5.0)  # the first logit of a new category


class StoredNetwork:
    """The weights of one exported network, with the 8-bit ones as floats again."""

    def __init__(self, content: bytes) -> None:
        self._model = onnx.load_from_string(content)
        stored = {
            each.name: onnx.numpy_helper.to_array(each) for each in self._model.graph.initializer
        }
        self.tensors: dict[str, Tensor] = {}
        for name, array in stored.items():
            plain = name.removesuffix("_quantized")
            if plain != name:
                centred = array.astype(np.float32) - stored[f"{plain}_zero_point"]
                array = centred * stored[f"{plain}_scale"]
            self.tensors[plain] = torch.tensor(array)

    def load_into(self, network: nn.Module) -> None:
        """It may have more words, which start as unknown ones, and more categories."""
        # The exporter drops the names of linear layers' weights, but uses them in their order.
        by_inputs: defaultdict[int, deque[Tensor]] = defaultdict(deque)
        for node in self._model.graph.node:
            name = node.input[1].removesuffix("_quantized") if node.op_type in _PRODUCTS else ""
            if name in self.tensors:
                by_inputs[len(self.tensors[name])].append(self.tensors[name].T)
        try:
            for name, own in network.named_parameters():
                part = network.get_submodule(name.rpartition(".")[0])
                if isinstance(part, nn.Linear) and own is part.weight:
                    stored, further = by_inputs[part.in_features].popleft(), torch.tensor(0)
                else:
                    stored = self.tensors[name]
                    further = stored[UNKNOWN] if isinstance(part, nn.Embedding) else _NEVER_SEEN
                own.data[: len(stored)], own.data[len(stored) :] = stored, further
        except (IndexError, KeyError, RuntimeError):
            raise BundleError(
                f"the bundle's networks are not those of the recipe's [networks]: {name} differs"
            ) from None

    def second_opinion(self, tokenizer: bytes, outputs: int) -> SecondOpinionNetwork:
        """Its sizes are read from the file, since pruning leaves each layer with its own."""

        def sizes(suffix: str) -> list[int]:
            return [len(tensor) for name, tensor in self.tensors.items() if name.endswith(suffix)]

        pieces, width = self.tensors["bert.embeddings.word_embeddings.weight"].shape
        attention, neurons = sizes("query.bias"), sizes("intermediate.dense.bias")
        config = BertConfig(
            vocab_size=pieces,
            hidden_size=width,
            num_hidden_layers=len(attention),
            num_attention_heads=width * self._first_layers_heads() // attention[0],
            intermediate_size=1,
            max_position_embeddings=sizes("position_embeddings.weight")[0],
            attn_implementation="eager",  # on a CPU the fused kernel takes half of each step
            **NO_DROPOUT,
        )
        network = SecondOpinionNetwork(
            BertModel(config, add_pooling_layer=False), Tokenizer.from_buffer(tokenizer), outputs
        )
        for layer, *own in zip(network.bert.encoder.layer, attention, neurons, strict=True):
            resize(layer, *own)
        self.load_into(network)
        return network

    def _first_layers_heads(self) -> int:
        graph = onnx.shape_inference.infer_shapes(self._model, data_prop=True).graph
        attended = next(node.input[0] for node in graph.node if node.op_type == "Softmax")
        [shape] = (v.type.tensor_type.shape for v in graph.value_info if v.name == attended)
        return int(shape.dim[1].dim_value)
