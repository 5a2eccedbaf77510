"""The rules of a policy: an admin's own, their lists, and the built-in ones."""
