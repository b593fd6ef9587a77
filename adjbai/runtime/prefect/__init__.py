"""The Prefect server that a run reports to, and the worker that starts deployed runs."""
