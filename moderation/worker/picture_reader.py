"""Read pictures in a process of their own, which starts when the first one comes.

There they take neither the interpreter's lock nor, at a lower priority, the processor from texts.
And a file that crashes a decoder takes nothing else down.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from moderation.domain.pictures import Reading
from moderation.service.pictures.read import PictureLine, ReaderError
from moderation.settings import Settings
from moderation.store.database import Database
from moderation.worker.runner import running

_PROGRAM = "moderation.worker.picture_process"
_TURN_SECONDS = 0.2  # one who keeps the turn longer is reading, and will look for more afterwards


class ReaderProcess:
    """Threads take turns at it."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()

    def read(self, content: bytes, *, with_copy: bool = True) -> tuple[Reading, bytes | None]:
        with self._lock:
            if self._process and self._process.poll() is not None:
                self._stop()
            # With -P, no file in the working folder can stand in for a module.
            process = self._process = self._process or subprocess.Popen(
                [sys.executable, "-P", "-m", _PROGRAM],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | {"OMP_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"},
            )
            assert process.stdin
            assert process.stdout
            try:
                pickle.dump((content, with_copy), process.stdin)
                process.stdin.flush()
                reading, copy = pickle.load(process.stdout)
            except (OSError, EOFError, pickle.UnpicklingError):
                self._stop()
                raise ReaderError(f"the reader ended with status {process.returncode}") from None
            return reading, copy

    def interrupt(self) -> None:
        """The picture at hand could take a minute, and a service that stops has seconds."""
        if process := self._process:
            process.kill()

    def close(self) -> None:
        with self._lock:
            self._stop()

    def _stop(self) -> None:
        if process := self._process:
            self._process = None
            with suppress(BrokenPipeError), process:
                process.kill()
            process.wait()


@contextmanager
def reading_pictures(
    settings: Settings,
    database: Database,
    wake_judge: Callable[[], object],
    turn: Path | None = None,
) -> Iterator[Callable[[], None]]:
    """Work through the line of pictures in the background. Yields the wake-up.

    Readers that name the same file as their `turn` read one at a time.
    """
    with closing(ReaderProcess()) as reader:
        line = PictureLine(database, reader.read, settings.queue, wake_judge)
        job = partial(_in_turn, line, FileLock(turn)) if turn else line.read_next
        with running(job, settings.queue.sweep_seconds, reader.interrupt) as wake:
            yield wake


def _in_turn(line: PictureLine, turn: FileLock) -> bool:
    with suppress(Timeout), turn.acquire(_TURN_SECONDS):
        return line.read_next()
    return False
