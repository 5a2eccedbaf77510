"""Make a transformer cheaper by dropping attention heads and feed-forward neurons.

What goes is what the rest can best stand in for, and the next weights are refitted so that they do
(the Optimal Brain Surgeon rule, over whole units). Pretrained knowledge survives that far better
than plain deletion.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from moderation.lab.training.hardware import device
from moderation.lab.training.networks.pretrained import SecondOpinionNetwork
from moderation.lab.training.recipe import Pruning

_DAMPING = 0.01
_DROPPED_AT_ONCE = 0.08


@torch.no_grad()
def narrow(
    network: SecondOpinionNetwork, sizes: Pruning, texts: Sequence[Sequence[Tensor]]
) -> None:
    """`texts` are batches of pieces and marks, like those that the network will read."""

    network.to(device())

    def inputs_of(linear: nn.Linear) -> Tensor:
        seen: list[Tensor] = []
        with linear.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0])):
            for batch in texts:
                network(*batch)
        return torch.cat([each[pieces != 0] for each, (pieces, _) in zip(seen, texts, strict=True)])

    layers = zip(network.bert.encoder.layer, sizes.heads, sizes.neurons, strict=True)
    for layer, heads, neurons in layers:
        attention = layer.attention.self
        makers = [attention.query, attention.key, attention.value]
        size = attention.attention_head_size
        _keep(heads, size, makers, layer.attention.output.dense, inputs_of)
        _count_heads(attention)
        _keep(neurons, 1, [layer.intermediate.dense], layer.output.dense, inputs_of)


def resize(layer: Any, attended: int, neurons: int) -> None:
    """Give a layer the sizes that pruning left it, ready for its stored weights."""
    attention, width = layer.attention.self, layer.output.dense.out_features
    attention.query, attention.key, attention.value = (nn.Linear(width, attended) for _ in "qkv")
    _count_heads(attention)
    layer.attention.output.dense = nn.Linear(attended, width)
    layer.intermediate.dense = nn.Linear(width, neurons)
    layer.output.dense = nn.Linear(neurons, width)


def _count_heads(attention: Any) -> None:
    attention.all_head_size = attention.query.out_features
    attention.num_attention_heads = attention.all_head_size // attention.attention_head_size


def _keep(
    count: int,
    size: int,
    makers: Sequence[nn.Linear],
    reader: nn.Linear,
    inputs_of: Callable[[nn.Linear], Tensor],
) -> None:
    """Keep `count` units of `size` values, which `makers` produce and `reader` takes in."""
    inputs = inputs_of(reader)
    mean = inputs.mean(0)
    covariance = inputs.T.cov()
    covariance += _DAMPING * covariance.diag().mean() * torch.eye(len(mean), device=device())
    wanted = reader.weight @ covariance
    units = torch.arange(len(mean), device=device()).view(-1, size)
    while True:
        kept = units.flatten()
        inverse = torch.cholesky_inverse(torch.linalg.cholesky(covariance[kept][:, kept]))
        weight = wanted[:, kept] @ inverse
        if len(units) <= count:
            break
        own = inverse.view(len(units), size, len(units), size).diagonal(0, 0, 2).permute(2, 0, 1)
        by_unit = weight.T.reshape(len(units), size, -1)
        losses = (by_unit * torch.linalg.solve(own, by_unit)).sum((1, 2))
        units = units[losses.topk(max(count, int(len(units) * (1 - _DROPPED_AT_ONCE)))).indices]
    _set(reader, weight, reader(mean) - weight @ mean[kept])
    for maker in makers:
        _set(maker, maker.weight[kept], maker.bias[kept])


def _set(linear: nn.Linear, weight: Tensor, bias: Tensor) -> None:
    linear.weight, linear.bias = nn.Parameter(weight.contiguous()), nn.Parameter(bias)
    linear.out_features, linear.in_features = weight.shape
