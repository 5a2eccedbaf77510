"""Cut long texts into windows, and group windows into batches of a bounded size."""

import math
from collections.abc import Iterator, Sequence

WINDOW_WORDS = 80
OVERLAP = 20  # twice the networks' reach, so every word has its whole context in some window
SPARE = 48  # more words of padding than this take longer than another run of a network


def windows(length: int) -> list[range]:
    """Overlapping stretches that cover `length` words. None is a short leftover."""
    if length <= WINDOW_WORDS:
        return [range(length)] if length else []
    starts = [*range(0, length - WINDOW_WORDS, WINDOW_WORDS - OVERLAP), length - WINDOW_WORDS]
    return [range(start, start + WINDOW_WORDS) for start in starts]


def by_length(
    lengths: Sequence[int], words: int = 512, spare: float = math.inf
) -> Iterator[list[int]]:
    """Indices in batches of similar length, each at most `words` words, `spare` of them padding."""
    batch: list[int] = []
    filled = 0
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        padded = lengths[index] * (len(batch) + 1)
        if batch and (padded > words or padded - filled - lengths[index] > spare):
            yield batch
            batch, filled = [], 0
        batch.append(index)
        filled += lengths[index]
    if batch:
        yield batch
