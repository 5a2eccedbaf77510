"""From a text to a verdict: measure it (restore, classify, poll), and then decide."""
