"""Figures for papers and notebooks. Each takes a study's results and returns a matplotlib figure.

A figure shows a limited number of labels on each dimension, and says so. Choose others with ``results.sel``.
"""

from adjbai.report.figures import collapse, constants, errors
from adjbai.report.hulls import hull, hulls

__all__ = ["collapse", "constants", "errors", "hull", "hulls"]
