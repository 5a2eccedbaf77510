"""Alembic's scripts, installed as `moderation.migrations`. Opening a database runs them."""
