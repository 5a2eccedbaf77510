"""Waiting posts, verdicts and precedents."""
