"""Breaking ties at random, in code that numba can compile."""

import numpy as np

from adjbai.core.algorithms.scores import TIED_SCORES
from adjbai.core.arrays import Floats


def random_argmax(scores: Floats, rng: np.random.Generator) -> int:
    """The position of the highest of a list of scores. Ties are broken at random, and NaN is an error.

    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> sorted({adjbai.random_argmax(np.array([0.9, 0.2, 0.9]), rng) for _ in range(50)})
    [0, 2]
    """
    highest = -np.inf
    for k in range(len(scores)):
        highest = max(highest, scores[k])
    least_tied = highest * (1 - TIED_SCORES if highest > 0 else 1 + TIED_SCORES)
    tied = below = best = 0
    for k in range(len(scores)):
        tied += scores[k] >= least_tied
        below += scores[k] < least_tied
        best = k if scores[k] >= least_tied else best
    if tied + below < len(scores):
        raise ValueError("a score is NaN; give an arm without pulls ±inf")
    if tied > 1:
        for _ in range(random_below(tied, rng)):
            best -= 1
            while scores[best] < least_tied:
                best -= 1
    return best


def random_below(count: int, rng: np.random.Generator) -> int:
    """One of 0, …, count − 1. ``rng.integers`` takes seconds to compile."""
    return int(rng.random() * count)
