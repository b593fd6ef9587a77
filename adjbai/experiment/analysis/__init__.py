"""From a log to a verdict: what the log leaves in doubt, and how the result is told."""
