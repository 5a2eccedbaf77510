"""The policy in force, and trials of another."""
