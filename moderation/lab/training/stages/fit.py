"""The one training loop: seeded, with a progress bar, and resumable from its checkpoint."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random
from typing import Generic, NamedTuple, TypeVar

import torch
from torch import Tensor, nn
from tqdm import tqdm

from moderation.detect.windows import by_length
from moderation.lab.training.data.examples import Example
from moderation.lab.training.hardware import Arrays, device, fed, half_precision

Batch = TypeVar("Batch")
_CHECKPOINT_SECONDS = 120
_WARM_UP = 0.04


class Lesson(NamedTuple, Generic[Batch]):
    show: Callable[[Batch, Random], Arrays]
    loss: Callable[..., Tensor]  # of the network, and of those arrays as tensors


def fit(
    network: nn.Module,
    batches: Sequence[Batch],
    lesson: Lesson[Batch],
    *,
    learning_rate: float,
    checkpoint: Path,
    seed: int,
) -> None:
    """Take one step a batch. A finished checkpoint is just loaded into `network`."""
    network.to(device()).train()
    trainable = [parameter for parameter in network.parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(trainable, learning_rate, betas=(0.9, 0.98), fused=True)
    first = 0
    if checkpoint.exists():
        saved = torch.load(checkpoint, device(), weights_only=True)
        network.load_state_dict(saved["network"])
        optimiser.load_state_dict(saved["optimiser"])
        first = saved["steps"]
    saved_at, mean_loss = time.monotonic(), torch.zeros((), device=device())
    steps = range(first, len(batches))
    # Seeded by step, so that a resumed run takes the same steps as an unbroken one.
    shown = fed(lambda step: lesson.show(batches[step], Random(f"{seed} {step}")), steps)
    progress = tqdm(shown, checkpoint.stem, len(batches), initial=first, mininterval=2)
    for step, tensors in enumerate(progress, first):
        done = (step + 1) / (len(batches) + 1)
        optimiser.param_groups[0]["lr"] = learning_rate * min(done / _WARM_UP, 1, 1.5 * (1 - done))
        torch.manual_seed(seed + step)
        with half_precision():
            loss = lesson.loss(network, *tensors)
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(trainable, 1.0)
        optimiser.step()
        mean_loss += (loss.detach() - mean_loss) / min(step - first + 1, 100)
        if step % 20 == 0:  # reading it makes the processor wait for the GPU
            progress.set_postfix(loss=mean_loss.item(), refresh=False)
        if step == steps[-1] or time.monotonic() - saved_at > _CHECKPOINT_SECONDS:
            state = {"network": network.state_dict(), "optimiser": optimiser.state_dict()}
            torch.save({**state, "steps": step + 1}, checkpoint.with_suffix(".part"))
            checkpoint.with_suffix(".part").replace(checkpoint)
            saved_at = time.monotonic()
    network.cpu().eval()


def batched(examples: Sequence[Example], words: int, rng: Random) -> Sequence[Sequence[Example]]:
    """Shuffled batches of examples of similar length."""
    # Counting a few words more than there are keeps batches of one-word posts from growing huge.
    lengths = [len(example.words) + 3 for example in examples]
    batches = [[examples[index] for index in batch] for batch in by_length(lengths, words)]
    rng.shuffle(batches)
    return batches


def most_pieces(batch: Sequence[Example]) -> int:
    """Where to cut a text of many word pieces, such as a link, which would pad all the others."""
    return 3 * max(len(example.words) for example in batch) // 2 + 6
