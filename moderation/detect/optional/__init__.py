"""Parts of the vote that need an extra. Each is imported only if the configuration names it."""
