"""Keys, users, invitations and sessions."""
