"""How the allowed probability of a wrong decision is shared among rivals and among looks at the data.

Each function returns the tail probability for one end of one interval. docs/decisions.md derives them.
"""

import math

from scipy.special import chdtri, ndtr

# The final look gets nine tenths of the error probability, which costs 3% more rounds than all of it
# would. It cannot know whether anyone looked earlier, so the other tenth is always kept for earlier looks.
INTERIM_SHARE = 0.1

# Robbins' boundary is lowest at about 15 times this many rounds of each arm, and rises only slowly after.
_PRIOR_ROUNDS = 50


def final_tail(error: float) -> float:
    """A two-sided test against each rival verifies a winner, however many rivals there are.

    Hung and Fithian (2019) prove this for equal variances. It holds for normal estimates of any covariance.
    """
    return (1 - INTERIM_SHARE) * error / 2


def simultaneous_tail(error: float, edges: int, rank: int) -> float:
    """The intervals of all edges of the hull hold together, by Bonferroni's bound or by Scheffé's."""
    bonferroni, scheffe = error / (2 * edges), float(ndtr(-math.sqrt(chdtri(rank, error))))
    return min(max(bonferroni, scheffe), final_tail(error))


def anytime_tail(error: float, intervals: int, rounds_per_arm: float) -> float:
    """All the intervals hold together after every round, by Robbins' normal mixture boundary."""
    time = max(rounds_per_arm, 1) / _PRIOR_ROUNDS
    score = math.sqrt((1 + 1 / time) * (math.log1p(time) + 2 * math.log(intervals / error)))
    return max(float(ndtr(-score)), 1e-100)  # quantile functions lose their accuracy further out
