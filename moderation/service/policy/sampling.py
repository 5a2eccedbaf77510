"""Draw from groups too large to go through, and say how far the estimates may be off."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple, TypeVar

Key = TypeVar("Key", bound=Hashable)
_LEAST_SHARE = 0.01  # of the budget, for each group
_LEAST_DRAWN = 10
_Z = 1.96  # for 95%


class Stratum(NamedTuple):
    size: int
    cost: float = 1  # of one member
    spread: float = 1  # how much the members are expected to differ, against other groups'


def sample_sizes(strata: Mapping[Key, Stratum], budget: float) -> dict[Key, int]:
    """All of each, if the budget allows. Otherwise Neyman's allocation, with a least share."""
    if sum(each.size * each.cost for each in strata.values()) <= budget:
        return {key: each.size for key, each in strata.items()}
    scale = budget / sum(each.size * each.spread * each.cost**0.5 for each in strata.values())

    def drawn(size: int, cost: float, spread: float) -> int:
        least = max(_LEAST_DRAWN, _LEAST_SHARE * budget / cost)
        return min(size, math.ceil(max(least, scale * size * spread / cost**0.5)))

    return {key: drawn(*each) for key, each in strata.items()}


def variance(results: Iterable[Hashable], size: int) -> float:
    """Of the least certain count that is estimated from a sample of a group of `size`."""
    counts = Counter(results)
    drawn = counts.total()
    # As in Agresti and Coull's interval, so that a sample in which none differs is not sure.
    share = (drawn - max(counts.values()) + 2) / (drawn + 4)
    return size * (size - drawn) * min(share, 0.5) * (1 - min(share, 0.5)) / drawn


def margin(of_variance: float) -> int:
    return math.ceil(_Z * math.sqrt(of_variance))
