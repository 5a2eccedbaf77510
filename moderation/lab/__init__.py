"""Measuring and training. Only `moderation.lab.training` needs the `train` extra."""
