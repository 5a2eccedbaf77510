"""Adapt to 1,000 rows of a set, and measure every set: python -m benchmarks.adaptation FOLDER

FOLDER holds the evaluation files. The adapted bundles are thrown away.
"""

import csv
import subprocess
import sys
import time
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from moderation import Category, Moderator
from moderation.files.records import Layout
from moderation.files.rows import Row, append_rows, read_rows
from moderation.lab.evaluate import Figures, evaluate_file
from moderation.settings import Settings

TRIALS = ("en-game-chat", "zh-harm")
TAUGHT = 1_000


def save_as_a_spreadsheet_would(path: Path, rows: list[Row]) -> None:
    with path.open("w", encoding="utf-8-sig", newline="") as stream:
        lines = [[row.text, "yes" if row.harmful else "no"] for row in rows]
        csv.writer(stream, delimiter=";").writerows(
            [["Our labelled posts", ""], ["", ""], ["Text", "Harmful"], *lines]
        )


def measure(moderator: Moderator, path: Path) -> Figures:
    report = evaluate_file(moderator, path, Layout())
    return report.categories[Category.HATE] if "hatecheck" in path.name else report


def show(name: str, old: Figures, new: Figures) -> None:
    auc = f"{old.auc:.3f} to {new.auc:.3f} ({new.auc - old.auc:+.4f})" if old.auc else "-"
    shares = (
        f"{title} {getattr(old, key):.1%} to {getattr(new, key):.1%}"
        for title, key in (("caught", "caught"), ("flagged", "wrongly_flagged"))
        if getattr(old, key) is not None
    )
    print(f"  {name:<16}AUC {auc:<27}{', '.join(shares)}", flush=True)


def main(folder: Path) -> None:
    shipped = Moderator(Settings())
    # zh-restore measures restoring, which adaptation leaves as it is.
    files = [path for path in sorted(folder.glob("*.jsonl")) if path.stem != "zh-restore"]
    before = {path: measure(shipped, path) for path in files}
    for name in TRIALS:
        rows = list(read_rows(folder / f"{name}.jsonl"))
        Random(0).shuffle(rows)
        with TemporaryDirectory() as work:
            sheet, rest, out = (Path(work, each) for each in ("posts.csv", "rest.jsonl", "bundle"))
            save_as_a_spreadsheet_would(sheet, rows[:TAUGHT])
            append_rows(rest, rows[TAUGHT:])
            start = time.perf_counter()
            train = [sys.executable, "-m", "moderation", "train", sheet, "--out", out]
            # Its report quotes rows, and only its last lines are wanted here.
            conclusion = subprocess.check_output(train, text=True).splitlines()[-4]
            print(f"{name}: trained in {time.perf_counter() - start:.0f} s. {conclusion}")
            adapted = Moderator(Settings(model=out))
            show("its other rows", measure(shipped, rest), measure(adapted, rest))
            for path in files:
                if path.stem != name:
                    show(path.stem, before[path], measure(adapted, path))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
