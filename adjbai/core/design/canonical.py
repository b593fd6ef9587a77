"""An order of the arms that follows from their numbers alone.

Solvers and roundings break ties by position. Working in this order makes their results the same for every
order of the rows in the user's table.
"""

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.design.directions import Differences, Directions
from adjbai.core.design.span import whiten
from adjbai.core.design.variance import squared_norms

_TIED_LEVERAGE = 1e-9  # a share of the largest leverage, well above the rounding error of whitening


def canonical_order(arms: Floats) -> Ints:
    """The rows, ranked by leverage, then by coordinates, and then shuffled with a fixed seed.

    No invertible linear map changes an arm's leverage, so the coordinates matter only among arms that it
    cannot tell apart. The shuffle makes any run of positions an even sample of the arms.
    """
    by_coordinates = np.lexsort(arms.T)
    leverages = squared_norms(whiten(arms[by_coordinates]).coordinates)
    ascending = np.sort(leverages)
    steps = ascending[1:][np.diff(ascending) > _TIED_LEVERAGE * ascending[-1]]
    ranks = np.searchsorted(steps, leverages, side="right")
    return np.random.default_rng(0).permutation(by_coordinates[np.argsort(ranks, kind="stable")])


def reordered(directions: Directions, order: Ints) -> Directions:
    """The same directions for ``arms[order]``, themselves sorted so that their first order plays no part."""
    if not isinstance(directions, Differences):
        return directions[np.lexsort(directions.T)]
    if directions.pairs is None:
        return directions
    first, second = np.argsort(order)[directions.pairs].T
    numbers = np.minimum(first, second) * len(order) + np.maximum(first, second)
    return Differences(np.column_stack(np.divmod(np.sort(numbers), len(order))))
