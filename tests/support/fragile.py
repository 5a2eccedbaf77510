"""`moderation`, with a model that one post crashes: a worker's process, or else the call."""

import os
import signal
import sys
import time
from pathlib import Path

from moderation.cli.main import main
from moderation.detect.moderator import Moderator
from moderation.worker.warm_up import SAMPLE

POISON = "the poison pill"
GATE = "gate"  # while a file of this name exists, the model waits


def measure(self, texts, sound_measure=Moderator.measure, **place):
    while Path(GATE).exists() and texts != [SAMPLE]:
        time.sleep(0.01)
    if POISON in texts:
        if "worker" in sys.argv:
            os.kill(os.getpid(), signal.SIGKILL)
        raise MemoryError
    return sound_measure(self, texts, **place)


if __name__ == "__main__":
    Moderator.measure = measure
    main()
