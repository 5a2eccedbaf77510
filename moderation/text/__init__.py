"""What can be done to a text without a model: folding, splitting and respelling."""
