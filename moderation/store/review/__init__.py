"""Cases, decisions and strikes, and the lists of posts."""
