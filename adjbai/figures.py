"""Figures for papers and notebooks. Each takes a study's results and returns a matplotlib figure.

A figure shows a limited number of labels on each dimension, and says so. Choose others with ``results.sel``.
Each takes a ``width`` in inches, or draws into existing axes ``ax``, one for each of its panels.
"""

from adjbai.report.figures.adversaries import adversary, frontier
from adjbai.report.figures.errors import collapse, constants, errors
from adjbai.report.figures.hulls import hull, hulls
from adjbai.report.figures.sweeps import complexities, sweep

__all__ = [
    "adversary",
    "collapse",
    "complexities",
    "constants",
    "errors",
    "frontier",
    "hull",
    "hulls",
    "sweep",
]
