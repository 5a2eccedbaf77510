"""Prepare a process that serves for a long time."""

import gc
import threading

from moderation.text.fold import fold
from moderation.text.script import is_traditional

# By default the collector of cycles runs after 700 new objects, which a small batch holds.
# The older generations' turns come sooner, so that their garbage lies about no longer than usual.
_THRESHOLDS = 10_000, 2, 2
# Linux sets aside 8 MB for each of our dozens of threads, which counts against a cap on memory.
_STACK_BYTES = 4 << 20


def warm_up() -> None:
    """Call it once the model is loaded, whose tables each full collection would walk again."""
    # Or the first traditional character or look-alike letter would stop every request for 0.1 s.
    is_traditional(fold("熱身 w\u0430rm up").text)
    threading.stack_size(_STACK_BYTES)
    gc.freeze()
    gc.set_threshold(*_THRESHOLDS)
