"""Cases, the lists that moderators see, and the audit log."""
