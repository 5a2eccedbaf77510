"""Undo disguises: TextShield's first stage."""
