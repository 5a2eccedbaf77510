"""The one training loop: seeded, with a progress bar, and resumable from its checkpoint."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random
from typing import TypeVar

import torch
from torch import Tensor, nn
from tqdm import tqdm

from moderation.detect.windows import by_length
from moderation.lab.training.corpus import Example

Batch = TypeVar("Batch")
_CHECKPOINT_SECONDS = 120
_WARM_UP = 0.04


def fit(
    network: nn.Module,
    batches: Sequence[Batch],
    loss_of: Callable[[Batch, Random], Tensor],
    *,
    learning_rate: float,
    checkpoint: Path,
    seed: int,
) -> None:
    """Take one step a batch. A finished checkpoint is just loaded into `network`."""
    trainable = [parameter for parameter in network.parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(trainable, learning_rate, betas=(0.9, 0.98), fused=True)
    first = 0
    if checkpoint.exists():
        saved = torch.load(checkpoint, weights_only=True)
        network.load_state_dict(saved["network"])
        optimiser.load_state_dict(saved["optimiser"])
        first = saved["steps"]
    network.train()
    saved_at, mean_loss = time.monotonic(), 0.0
    steps = range(first, len(batches))
    progress = tqdm(steps, checkpoint.stem, len(batches), initial=first, mininterval=2)
    for step in progress:
        done = (step + 1) / (len(batches) + 1)
        optimiser.param_groups[0]["lr"] = learning_rate * min(done / _WARM_UP, 1, 1.5 * (1 - done))
        # Seeded by step, so that a resumed run takes the same steps as an unbroken one.
        rng = Random(f"{seed} {step}")
        torch.manual_seed(rng.getrandbits(32))
        loss = loss_of(batches[step], rng)
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(trainable, 1.0)
        optimiser.step()
        mean_loss += (loss.item() - mean_loss) / min(step - first + 1, 100)
        progress.set_postfix(loss=mean_loss, refresh=False)
        if step == steps[-1] or time.monotonic() - saved_at > _CHECKPOINT_SECONDS:
            state = {"network": network.state_dict(), "optimiser": optimiser.state_dict()}
            torch.save({**state, "steps": step + 1}, checkpoint.with_suffix(".part"))
            checkpoint.with_suffix(".part").replace(checkpoint)
            saved_at = time.monotonic()
    network.eval()


def batched(examples: Sequence[Example], words: int, rng: Random) -> list[list[Example]]:
    """Shuffled batches of examples of similar length."""
    # Counting a few words more than there are keeps batches of one-word posts from growing huge.
    lengths = [len(example.words) + 3 for example in examples]
    batches = [[examples[index] for index in batch] for batch in by_length(lengths, words)]
    rng.shuffle(batches)
    return batches


def label_loss(logits: Tensor, examples: Sequence[Example]) -> Tensor:
    """Cross-entropy over the known targets, summed, so that every example counts alike."""
    targets = torch.tensor([example.targets[: logits.shape[1]] for example in examples])
    losses = nn.functional.binary_cross_entropy_with_logits(
        logits, targets.nan_to_num(), reduction="none"
    )
    known = losses * ~targets.isnan()
    return known[:, 0].sum() + 0.4 * known[:, 1:].sum()
