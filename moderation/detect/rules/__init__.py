"""Find what an admin has listed."""
