"""Cut long texts into windows, and group windows into batches of a bounded size."""

from collections.abc import Iterator, Sequence

WINDOW_WORDS = 80
OVERLAP = 20  # twice the networks' reach, so every word has its whole context in some window


def windows(length: int) -> list[range]:
    """Overlapping stretches that cover `length` words. None is a short leftover."""
    if length <= WINDOW_WORDS:
        return [range(length)] if length else []
    starts = [*range(0, length - WINDOW_WORDS, WINDOW_WORDS - OVERLAP), length - WINDOW_WORDS]
    return [range(start, start + WINDOW_WORDS) for start in starts]


def by_length(lengths: Sequence[int], words: int = 512) -> Iterator[list[int]]:
    """Indices in batches of similar length, each at most `words` words once padded."""
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and lengths[index] * (len(batch) + 1) > words:
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch
