"""Tell English that is written backwards. `ranks` has the known words, commonest first."""

import re
from collections.abc import Iterable, Mapping

FEWEST_BACKWARDS = 2  # one word may be another backwards by chance
_COMMON_RANK = 20_000
_MARGIN = 1.5
_RUN = re.compile(r"(?<![a-zA-Z0-9])[a-zA-Z]{1,24}(?:'[a-zA-Z]{1,24})?(?![a-zA-Z0-9])")


def backward_runs(text: str, start: int, end: int, ranks: Mapping[str, int]) -> list[re.Match[str]]:
    """The runs of letters, if far more of them are common words backwards than forwards."""
    runs = list(_RUN.finditer(text, start, end))
    keys = [run[0].lower() for run in runs]
    backwards = _common_letters((key[::-1] for key in keys), ranks)
    is_backwards = backwards > _MARGIN * _common_letters(keys, ranks)
    return runs if is_backwards and 2 * backwards > sum(map(len, keys)) else []


def _common_letters(keys: Iterable[str], ranks: Mapping[str, int]) -> int:
    return sum(len(key) for key in keys if ranks.get(key, _COMMON_RANK) < _COMMON_RANK)
