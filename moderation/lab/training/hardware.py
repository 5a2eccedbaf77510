"""Use a GPU where there is one and keep it fed, or else make the most of a CPU."""

import multiprocessing
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import DataLoader
from tqdm import tqdm

Arrays = Sequence[NDArray[Any]]
Job = Callable[[], object]
AT_ONCE = {"cpu": 3_000, "cuda": 60_000}  # pieces, in a batch that is only read
_forked_jobs: list[Job] = []


@cache
def device() -> torch.device:
    # cuDNN plans its attention anew for each shape of batch, which takes longer than the step.
    torch.backends.cuda.enable_cudnn_sdp(False)
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def half_precision() -> torch.autocast:
    """A processor without bfloat16 instructions is slower with it."""
    native = device().type == "cuda" or torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device().type, torch.bfloat16, enabled=native)


def side_by_side(jobs: Sequence[Job]) -> None:
    """With few cores, a process a job does more than threads that wait for each other's Python."""
    few_cores = device().type == "cpu" and 1 < torch.get_num_threads() <= len(jobs) + 1
    if not (len(jobs) > 1 and few_cores and "fork" in multiprocessing.get_all_start_methods()):
        for job in jobs:
            job()
        return
    # Only a fork shares the corpus without copying it.
    _forked_jobs[:] = jobs
    with ProcessPoolExecutor(len(jobs), multiprocessing.get_context("fork")) as pool:
        list(pool.map(_run_forked, range(len(jobs))))


def _run_forked(job: int) -> None:
    torch.set_num_threads(1)
    _forked_jobs[job]()


@torch.no_grad()
def infer(
    network: torch.nn.Module, batches: Sequence[list[int]], encode: Callable[[list[int]], Arrays]
) -> NDArray[np.float32]:
    """The network's output for each text, in the order of the indices that `batches` share out."""
    network.to(device()).eval()
    encoded = fed(lambda step: encode(batches[step]), range(len(batches)))
    with half_precision():
        outputs = [
            network(*tensors).float().cpu()
            for tensors in tqdm(encoded, "labelling", len(batches), mininterval=2)
        ]
    return torch.cat(outputs).numpy()[np.argsort(np.concatenate(batches))]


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
