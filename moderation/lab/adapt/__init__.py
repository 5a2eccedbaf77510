"""Adapt a bundle to an operator's labelled posts, and report old against new."""
