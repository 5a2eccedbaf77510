"""The models in force, and how they are changed."""
