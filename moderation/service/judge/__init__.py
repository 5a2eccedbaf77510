"""Measure posts, recall what bears on them, decide, and store the verdicts."""
