"""Open a model bundle."""
