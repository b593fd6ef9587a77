"""A rough design for a few directions, which an algorithm solves several times in each trial."""

import math

from adjbai.core.arrays import Floats

# The design rests on estimated gaps, whose errors are larger than this. The scans bound a solve's time.
DESIGN_GAP, MOST_SCANS = 0.02, 30


def approximate_design(points: Floats, directions: Floats) -> tuple[Floats, float]:
    """Weights on the whitened arms that nearly minimise the directions' largest variance, and that value.

    The solver loads numba, so it is imported late. ``steps.compiling`` lets compiled code call it.
    """
    from adjbai.core.design.solver.multiplicative import approximate

    _, value, weights, _, _, _ = approximate(points, directions, False, MOST_SCANS, math.nan, DESIGN_GAP)
    return weights, value
