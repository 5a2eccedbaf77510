"""Prepare a process that serves for a long time."""

import gc
import threading

from moderation.detect.moderator import Moderator

SAMPLE = "熱身 w\u0430rm up at https://example.com"
# By default the collector of cycles runs after 700 new objects, which a small batch holds.
# The older generations' turns come sooner, so that their garbage lies about no longer than usual.
_THRESHOLDS = 10_000, 2, 2
# Linux sets aside 8 MB for each of our dozens of threads, which counts against a cap on memory.
_STACK_BYTES = 4 << 20


def warm_up(moderator: Moderator) -> None:
    """Load the tables that a first post would wait for, and keep the collector off them."""
    moderator.check([SAMPLE])
    threading.stack_size(_STACK_BYTES)
    gc.freeze()
    gc.set_threshold(*_THRESHOLDS)
