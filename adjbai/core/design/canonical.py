"""An order of the arms that follows from their numbers alone.

Solvers and roundings break ties by position. Working in this order makes their results the same for every
order of the rows in the user's table.
"""

import numpy as np

from adjbai.core.arrays import Floats, Ints, pair_numbers
from adjbai.core.design.directions import Differences, Directions
from adjbai.core.design.span import whiten
from adjbai.core.design.variance import squared_norms

TIED = 1e-5  # values that rest on a design tie within this share, ten times the design's certified gap
_TIED_LEVERAGE = 1e-9  # rounding error must not order two arms, so leverages tie within this share


def tie_ranks(values: Floats, share: float = TIED, slack: float = 0.0) -> Ints:
    """The rank of each non-negative value, from 0 for the least.

    A value ties with the next smaller one if they differ by at most ``share`` of it, plus ``slack``.
    """
    order = np.argsort(values)
    ranks = np.zeros(len(values), dtype=np.int64)
    ranks[order[1:]] = np.cumsum(values[order[:-1]] < values[order[1:]] * (1 - share) - slack)
    return ranks


def canonical_order(arms: Floats) -> Ints:
    """The rows, ranked by leverage, then by coordinates, and then shuffled with a fixed seed.

    An arm's leverage is xᵀ(XᵀX)⁻¹x. No invertible linear map changes it, so the coordinates matter only among
    arms of equal leverage. The shuffle makes any run of positions an even sample of the arms.
    """
    by_coordinates = np.lexsort(arms.T)
    leverages = squared_norms(whiten(arms[by_coordinates]).coordinates)
    ranks = tie_ranks(leverages, share=0, slack=_TIED_LEVERAGE * leverages.max())
    return np.random.default_rng(0).permutation(by_coordinates[np.argsort(ranks, kind="stable")])


def reordered(directions: Directions, order: Ints) -> Directions:
    """The same directions for ``arms[order]``. They are sorted, so their given order has no effect."""
    if not isinstance(directions, Differences):
        return directions[np.lexsort(directions.T)]
    points = directions.points
    if points is not None:
        order = canonical_order(points)
        points = points[order]
    if directions.pairs is None:
        return Differences(None, points)
    first, second = np.argsort(order)[directions.pairs].T
    numbers = pair_numbers(first, second, len(order))
    return Differences(np.column_stack(np.divmod(np.sort(numbers), len(order))), points)
