"""Posts, their edits and their origins."""
