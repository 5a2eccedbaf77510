"""Attack the shipped model: python -m benchmarks.attacks EVALUATION_FOLDER [POSTS] [RECIPE]

It prints each success, so that a reader can tell which have kept their meaning.
"""

import sys
from pathlib import Path

from moderation.files.rows import read_rows
from moderation.lab.attack.report import attack_rows
from moderation.settings import Settings

FILES = ("en-social", "zh-abuse", "zh-harm")


def main(folder: str, posts: str = "150", recipe: str = "textbugger") -> None:
    for file in FILES if recipe in ("textbugger", "unseen") else FILES[:1]:
        rows = read_rows(Path(folder, f"{file}.jsonl"))
        found = attack_rows(rows, Settings(), recipe, limit=int(posts), queries=100, words=3)
        print(f"{file}: {found.succeeded} of {found.attacked}, in {found.queries:.0f} queries each")
        for attempt in found.successes:
            print(f"    {attempt.original!r} -> {attempt.text!r}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
