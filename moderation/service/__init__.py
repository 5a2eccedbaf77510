"""The use cases, one a file, shared by the API, the workers and the commands."""
