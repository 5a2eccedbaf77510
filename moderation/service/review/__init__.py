"""What moderators see and do, and the reports and appeals that reach them."""
