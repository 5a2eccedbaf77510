"""Promoted bundles, and the candidate in the shadow."""
