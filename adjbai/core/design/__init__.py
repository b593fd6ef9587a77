"""Optimal designs and their rounding to whole pulls."""
