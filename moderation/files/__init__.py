"""Read and write files of posts, for every command."""
