"""Counts of what is stored."""
