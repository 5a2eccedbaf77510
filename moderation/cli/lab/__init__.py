"""The commands that measure, attack and train a model."""
