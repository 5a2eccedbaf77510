"""From a text to a verdict: restore, classify, vote, decide."""
