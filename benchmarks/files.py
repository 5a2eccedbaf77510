"""Time `check --file` beside the library, with its memory: python -m benchmarks.files [LINES]

The lines are short and harmless, so the model is at its fastest and the file's cost shows most.
The two take turns, so that a change in the machine's load meets both. It needs Linux.
"""

import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from moderation import Moderator
from moderation.lab.training.data.material import read_messages

LONGEST = 16  # characters
TURN_SECONDS = 5
LIBRARY_LINES_A_TURN = 2_048


def main(count: int) -> None:
    rng = Random(0)
    harmless = [each.expand(rng) for each in read_messages() if each.category is None]
    lines = rng.choices([t for t in harmless if t.isascii() and len(t) <= LONGEST], k=count)
    moderator, peaks, library_seconds = Moderator(), [], 0.0
    with TemporaryDirectory() as folder:
        path = Path(folder, "posts.txt")
        path.write_text("\n".join(lines), "utf-8")
        command = [sys.executable, "-m", "moderation", "check", "--json", "--file", path]
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
            while still_running(child):
                child.send_signal(signal.SIGSTOP)
                status = Path(f"/proc/{child.pid}/status").read_text()
                peaks.append(int(re.search(r"VmHWM:\s*(\d+)", status)[1]) // 1024)
                turn = time.perf_counter()
                moderator.check(rng.sample(lines, LIBRARY_LINES_A_TURN))
                library_seconds += time.perf_counter() - turn
                child.send_signal(signal.SIGCONT)
        own = count / (time.perf_counter() - start - library_seconds)
    if child.returncode or not peaks:
        sys.exit("check --file failed, or had too few lines to be timed")
    library = len(peaks) * LIBRARY_LINES_A_TURN / library_seconds
    print(
        f"{count:,} lines: {own:,.0f} a second, {own / library:.0%} of the library's {library:,.0f}"
    )
    print(f"Peak memory: {peaks[len(peaks) // 10]} MB after a tenth, {peaks[-1]} MB at the end")


def still_running(child: subprocess.Popen[bytes]) -> bool:
    with suppress(subprocess.TimeoutExpired):
        child.wait(TURN_SECONDS)
    return child.returncode is None


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
