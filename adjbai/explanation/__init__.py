"""``adjbai.explain``: why an algorithm errs, for a caller's own problem or for a stored cell."""
