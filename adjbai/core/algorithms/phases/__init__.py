"""The built-in adaptive algorithms that play in phases."""
