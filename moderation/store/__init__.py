"""All SQLAlchemy: the schema, and the queries for posts, verdicts, cases and keys."""
