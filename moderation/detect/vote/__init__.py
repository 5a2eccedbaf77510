"""Check whether a post was crafted to slip past."""
