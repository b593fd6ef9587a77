"""Prefect flows, and the server and cluster that they run on."""
