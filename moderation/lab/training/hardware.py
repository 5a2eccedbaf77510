"""Use a GPU where there is one, and keep it fed."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import DataLoader

Arrays = Sequence[NDArray[Any]]


@cache
def device() -> torch.device:
    # cuDNN plans its attention anew for each shape of batch, which takes longer than the step.
    torch.backends.cuda.enable_cudnn_sdp(False)
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def half_precision() -> torch.autocast:
    return torch.autocast(device().type, torch.bfloat16, enabled=device().type == "cuda")


def fed(prepare: Callable[[Any], Arrays], steps: range) -> Iterator[list[Tensor]]:
    """Each step's arrays, in order. For a GPU, other processes prepare them ahead."""
    workers = torch.get_num_threads() if device().type == "cuda" else 0
    loader: DataLoader[int] = DataLoader(
        steps,  # type: ignore[arg-type]
        batch_size=None,
        collate_fn=prepare,
        num_workers=workers,
        # Only a fork shares the corpus without copying it.
        multiprocessing_context="fork" if workers else None,
    )
    for arrays in loader:
        yield [torch.from_numpy(array).to(device()) for array in arrays]
