"""Prefect tasks: the stages of a study."""
