"""What a platform's event says, and who wrote it. Nothing here makes a call."""
