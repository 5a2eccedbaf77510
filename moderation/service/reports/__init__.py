"""Figures for admins and for monitoring."""
