"""Fuzz folding, splitting and each adapter's parsing.

    python -m benchmarks.fuzz [SECONDS [SEED [STAGE...]]]

It searches each stage by itself for its costliest texts, and then takes those through parsing,
folding and splitting together. It compares that with prose of the same length in the costlier
language, and exits with 1 if any costs five times as much. Were the cost not linear, the ratio
would grow with the length.
"""

import sys
from functools import partial

from moderation.domain.posts import MAX_POST_CHARACTERS
from moderation.text.fold import fold
from moderation.text.literals import find_literals
from tests.support import fuzz

SHORT, LONG = 4096, MAX_POST_CHARACTERS
MOST_TIMES_PROSE = 5


def main(seconds: float, seed: str = "0", *wanted: str) -> bool:
    prose = {length: fuzz.plain_seconds(length) for length in (SHORT, LONG)}
    # What is searched, at which length, with what share of the time, and the parser before it.
    stages = {
        "splitting": (fuzz.fold_and_split, SHORT, 0.3, str),
        "folding": (fold, LONG // 4, 0.2, str),
        "literals": (find_literals, LONG, 0.1, str),
        **{name: (parse, LONG, 0.04, parse) for name, parse in fuzz.parsers().items()},
    }
    print(f"{'times prose':<15}{'texts':>7}{SHORT:>8,}{LONG:>8,}  the costliest")
    worst = 0.0
    for name in wanted or stages:
        read, length, share, parse = stages[name]

        def times_prose(recipe, length, parse=parse):
            cost = partial(
                fuzz.seconds, lambda t: fuzz.fold_and_split(parse(t)), fuzz.text_of(recipe, length)
            )
            if (times := cost(2) / max(prose[length].values())) < MOST_TIMES_PROSE:
                return times
            # The machine may have slowed since the prose was timed.
            return cost(5) / max(fuzz.plain_seconds(length, 5).values())

        tried, found = fuzz.search(read, length, seconds * share, f"{seed} {name}")
        again = found[: 1 + int(seconds * share / 2)]
        short = max(times_prose(recipe, SHORT) for recipe in found)
        long, recipe = max((times_prose(recipe, LONG), recipe) for recipe in again)
        worst = max(worst, short, long)
        print(f"{name:<15}{tried:>7,}{short:>8.1f}{long:>8.1f}  {fuzz.text_of(recipe, 24)!r}")
    print(
        "Prose at the limit:", ", ".join(f"{k} {1000 * v:.0f} ms" for k, v in prose[LONG].items())
    )
    return worst < MOST_TIMES_PROSE


if __name__ == "__main__":
    sys.exit(0 if main(float(sys.argv[1]) if sys.argv[1:] else 120, *sys.argv[2:]) else 1)
