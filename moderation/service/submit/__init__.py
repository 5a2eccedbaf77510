"""The one way in: limits, origin, repeats and edits."""
