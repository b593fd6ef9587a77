"""Which cells a run still needs, and how their trials are shared out among the workers."""
