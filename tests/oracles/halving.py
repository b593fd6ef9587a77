"""Exact errors of Sequential Halving on unrelated arms with unit Gaussian noise.

Each phase uses fresh pulls. So the chance that a given set of arms survives it is an integral over the lowest
surviving mean, and the error is a sum over chains of sets. Arms with equal means are counted, not listed.
"""

import math
from functools import cache
from itertools import product

import numpy as np
from scipy.special import log_ndtr, logsumexp


def halving_log_error(means, budget):
    levels, sizes = np.unique(means, return_counts=True)  # the best arm is alone on the last level
    phases = math.ceil(math.log2(len(means)))

    @cache
    def log_error(active):
        if not active[-1] or sum(active) == 1:
            return -np.inf if active[-1] else 0.0
        centres = levels * math.sqrt(budget // (sum(active) * phases))
        cut, step = np.arange(centres[0] - 8, centres[-1] + 8, 0.04), 0.04
        offsets = centres[:, None] - cut
        above, below = log_ndtr(offsets), log_ndtr(-offsets)
        hazard = np.exp(-(offsets**2) / 2 - above) / math.sqrt(2 * math.pi)
        terms = []
        for kept in product(*(range(count + 1) for count in active)):
            if sum(kept) == math.ceil(sum(active) / 2):
                ways = math.prod(map(math.comb, active, kept))
                with np.errstate(divide="ignore"):
                    density = kept @ above + np.subtract(active, kept) @ below + np.log(kept @ hazard)
                terms.append(logsumexp(density) + math.log(ways * step) + log_error(kept))
        return logsumexp(terms)

    return float(log_error(tuple(sizes.tolist())))


def halving_exponent(means):
    """The limit of −ln P/T, from two budgets so large that only the exponential factor counts."""
    gap = np.diff(np.sort(means))[-1]
    budget = int(2e6 / gap**2)
    return (halving_log_error(means, budget) - halving_log_error(means, 2 * budget)) / budget
