"""The review console: pages rendered on the server, and one small script for the keys."""
