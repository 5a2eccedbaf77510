"""Prepare a process that serves for a long time."""

import gc

from moderation.text.fold import fold
from moderation.text.script import is_traditional

# By default the collector of cycles runs after 700 new objects, which a small batch holds.
# The older generations' turns come sooner, so that their garbage lies about no longer than usual.
_THRESHOLDS = 10_000, 2, 2


def warm_up() -> None:
    """Call it once the model is loaded, whose tables each full collection would walk again."""
    # Or the first traditional character or look-alike letter would stop every request for 0.1 s.
    is_traditional(fold("熱身 w\u0430rm up").text)
    gc.freeze()
    gc.set_threshold(*_THRESHOLDS)
