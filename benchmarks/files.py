"""Time `check --file` beside the library, with its memory: python -m benchmarks.files [LINES]

The lines are short and harmless, so the model is at its fastest and the file's cost shows most.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from moderation import Moderator
from moderation.lab.training.material import read_messages

LIBRARY_LINES = 50_000
LONGEST = 24  # characters


def main(count: int) -> None:
    rng = Random(0)
    harmless = [each.expand(rng) for each in read_messages() if each.category is None]
    pool = [text for text in harmless if text.isascii() and len(text) <= LONGEST]
    lines = [f"{rng.choice(pool)} {number}" for number in range(count)]
    moderator = Moderator()

    def library() -> float:
        sample = rng.sample(lines, min(count, LIBRARY_LINES))
        start, busy = time.perf_counter(), time.process_time()
        moderator.check(sample)
        return show("library", len(sample), start, time.process_time() - busy)

    before = library()
    for size in (count // 10, count):
        with TemporaryDirectory() as folder:
            path = Path(folder, "posts.txt")
            path.write_text("\n".join(lines[:size]), "utf-8")
            command = [sys.executable, "-m", "moderation", "check", "--json", "--file", path]
            start, busy = time.perf_counter(), sum(os.times()[2:4])
            peak = peak_megabytes(subprocess.Popen(command, stdout=subprocess.DEVNULL))
        rate = show(f"check --file, {peak} MB at most", size, start, sum(os.times()[2:4]) - busy)
    print(f"check --file keeps {2 * rate / (before + library()):.0%} of the library's rate")


def peak_megabytes(child: subprocess.Popen[bytes]) -> int:
    """From /proc, because the peak that `wait4` reports starts at the parent's."""
    peak = 0
    while child.poll() is None:
        for line in Path(f"/proc/{child.pid}/status").read_text().splitlines():
            peak = int(line.split()[1]) // 1024 if line.startswith("VmHWM") else peak
        time.sleep(0.1)
    if child.returncode:
        sys.exit(child.returncode)
    return peak


def show(name: str, lines: int, start: float, busy: float) -> float:
    rate = lines / (time.perf_counter() - start)
    print(f"{name}: {lines:,} lines, {rate:,.0f} a second, {lines / busy:,.0f} a CPU second")
    return rate


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
