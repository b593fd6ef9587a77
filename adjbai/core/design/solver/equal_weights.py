"""Equal weights, which are optimal on symmetric sets and are the start of a search on all others."""

import numpy as np

from adjbai.core.arrays import Floats
from adjbai.core.design.directions import Listed
from adjbai.core.design.solver.proof import NO_PROOF, TARGET_GAP, Solution
from adjbai.core.design.solver.search import batch_size, shortlist
from adjbai.core.errors import InputError

_EXTREME = 1e200  # with a value beyond this or its inverse, the solver's products could overflow
_VANISHING = 1e-24  # a variance below this share of the value is that of a zero, which has no precision


def equal_weights(arms: Floats, directions: Listed) -> Solution:
    """Equal weights on whitened arms, with the bound from equal duals on the worst directions."""
    count, rank = arms.shape
    root = np.sqrt(count) * np.eye(rank)
    numbers, variances = directions.scan(root)
    value = float(variances.max())
    if not 1 / _EXTREME < value < _EXTREME:
        raise InputError("the directions are too short or too long beside the arms for floating point")
    floor, points = value * (1 - TARGET_GAP / 10), arms @ root
    proof = NO_PROOF
    if np.count_nonzero(variances >= floor) > 1:
        gains = np.vecdot(points @ (directions.mean_square(root, floor) / floor), points)
        proof = proof._replace(bound=float(floor / gains.max()))
    worst = numbers[shortlist(variances, _VANISHING * value, 3 * batch_size(rank))]
    return Solution(np.full(count, 1 / count), value, proof, worst)
