"""Score restored text by meaning, sound and shape."""
