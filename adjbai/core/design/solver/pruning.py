"""Turns an optimal design into one on few arms, with exact zeros on the others.

An iterative method takes a weight that should be zero only close to zero. But a small weight may also be
needed, for instance to keep a direction in the range of A. So small weights are dropped on trial, and the
result is kept only if its value has hardly risen.
"""

from collections.abc import Callable

import numpy as np

from adjbai.core.arrays import Floats
from adjbai.core.design.directions import Listed
from adjbai.core.design.solver.proof import Solution
from adjbai.core.design.solver.search import Goal, search_among
from adjbai.core.design.support import reduce_support, without_small_weights

_CUTOFFS = (1e-4, 1e-6, 1e-8, 1e-11, 0)  # in turn, weights below these shares of the largest count as small
_ALLOWED_RISE = 1e-8  # pruning may raise the value by this share, a hundredth of the certified gap
_HOPELESS_RISE = 0.1  # if the value rises by more, a dropped arm was needed, and solving again is a waste

# It takes a design and a ceiling, and gives better weights on the same arms. It may give up at the ceiling.
Resolver = Callable[[Floats, Listed, Solution, float], Floats]


def search_again(arms: Floats, directions: Listed, design: Solution, ceiling: float) -> Floats:
    support = np.flatnonzero(design.weights)
    return search_among(support, arms, directions, design.directions, Goal(ceiling=ceiling)).weights


def pruned(arms: Floats, directions: Listed, found: Solution, resolver: Resolver = search_again) -> Solution:
    """The design with no small weight that it can do without, on at most r(r+1)/2 + 1 arms."""
    ceiling = found.value * (1 + _ALLOWED_RISE)

    def above(cutoff: float, weights: Floats) -> Solution:
        weights = without_small_weights(weights, cutoff)
        return found._replace(weights=weights, value=directions.worst(arms, weights))

    for cutoff in _CUTOFFS:
        sparse = above(cutoff, reduce_support(arms, without_small_weights(found.weights, cutoff)))
        while ceiling < sparse.value < found.value * (1 + _HOPELESS_RISE):
            support_size = np.count_nonzero(sparse.weights)
            sparse = above(cutoff, resolver(arms, directions, sparse, ceiling))
            if np.count_nonzero(sparse.weights) == support_size:
                break
        if sparse.value <= ceiling:
            break
    return sparse
