"""A real experiment: its size, its schedule and its analysis."""
