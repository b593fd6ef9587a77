"""The search for the sequence under which an algorithm errs most. It sees only pulls and recommendations."""
