"""Logs and plans: the tables of what was played, and of what was to be played."""
