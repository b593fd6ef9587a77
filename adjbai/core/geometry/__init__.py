"""Arm-set families, and the vertices and edges of their convex hulls."""
