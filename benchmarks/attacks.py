"""Attack the shipped model, whole and in part: python -m benchmarks.attacks EVALUATION_FOLDER"""

import sys
from pathlib import Path

from moderation.files.rows import read_rows
from moderation.lab.attack.report import attack_rows
from moderation.settings import Settings

FILES = ("en-social", "zh-abuse", "zh-harm")
POSTS = 60
RUNS = [
    ("textbugger", "default", {}),
    ("unseen", "default", {}),
    ("textbugger", "no vote", {"policy": {"vote": {"enabled": False}}}),
    ("textbugger", "no restorer", {"detector": {"restorer": False}}),
    *((recipe, "default", {}) for recipe in ("deepwordbug", "pruthi", "pwws")),
]


def main(folder: Path) -> None:
    for recipe, name, changes in RUNS:
        for file in FILES if recipe in ("textbugger", "unseen") else FILES[:1]:
            rows, settings = read_rows(folder / f"{file}.jsonl"), Settings(**changes)
            found = attack_rows(rows, settings, recipe, limit=POSTS, queries=100, words=3)
            print(
                f"{recipe:<12}{name:<12}{file:<10}{found.succeeded:>3} of {found.attacked}"
                f"{found.success_rate:>7.0%}{found.queries:>5.0f} queries",
                flush=True,
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
