"""Schedule what must happen on a platform, and carry it out."""
