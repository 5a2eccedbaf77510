"""The commands that run the service or open its database."""
