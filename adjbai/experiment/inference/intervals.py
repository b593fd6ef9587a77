"""Intervals for arms' mean rewards, and for their differences, that hold under drift.

In a shuffled schedule an arm's rounds are a simple random sample of all rounds, so its average reward is
unbiased for its mean over the whole experiment. The scatter of its own rewards contains both the noise and
the drift, and bounds the variance from above (Neyman). No variance is pooled, because drift need not
affect all arms alike.

A `tail` is the probability with which one end of an interval may miss. A margin is the distance from an
estimate to one end of its interval.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from adjbai.core.arrays import Floats, Ints
from adjbai.core.estimation.beta import beta_quantile
from adjbai.experiment.inference.days import Days


@dataclass(frozen=True)
class Samples:
    """A summary of the rewards of each arm that was played.

    After an adjustment for groups or covariates, it describes a plain sample of the same mean and precision.
    """

    arms: Ints
    counts: Floats
    means: Floats
    squares: Floats  # the sum of squared deviations from the arm's mean
    lowest: float  # of all arms' rewards
    highest: float
    binary: bool  # whether every reward is 0 or 1
    stops_at_zero: bool = False  # whether the lowest reward is 0, as with sales
    days: Days | None = None
    adjusted: Floats | None = None  # each counted row's mean, less what its group and its covariates add

    def gaffke_margins(self, tail: float) -> Floats:
        """Two rows: how far each arm's true mean may lie below its average, and how far above."""
        spread = self.highest - self.lowest
        means, squares = ((self.means - self.lowest) / spread).clip(0, 1), self.squares / spread**2
        sides = [_margin_below(self.counts, side, squares, tail) for side in (means, 1 - means)]
        return spread * np.array(sides)

    def own_margins(self, tail: float) -> tuple[Floats, Floats]:
        """Student's margins, and the cautious margins that also allow for one more extreme reward.

        Each has the two rows of `gaffke_margins`. Gaffke's bound needs the range of the rewards. For 0/1
        rewards the range is known, and the bound is exact. For others the range is only estimated, which
        fails for an arm with few, widely scattered rewards, so its margin is at least Student's.
        """
        freedom = (self.counts - 1).clip(min=1)
        student = -stdtrit(freedom, tail) * np.sqrt(self.squares / freedom / self.counts)
        student[self.counts == 1] = np.inf
        gaffke = self.gaffke_margins(tail)
        if self.binary:
            return np.minimum(student, gaffke), gaffke
        return np.array([student, student]), np.maximum(student, gaffke)


def _margin_below(counts: Floats, means: Floats, squares: Floats, tail: float) -> Floats:
    """Gaffke's bound for rewards in [0, 1]: a quantile of their Dirichlet-weighted mean, with one 0 added.

    That mean is approximated by the beta variable of equal mean and variance. The result is exactly
    Clopper and Pearson's for 0/1 rewards, and tends to the normal bound for many rewards. The added 0
    allows for a rare value that this arm has not drawn yet.

    The beta variable has too short a tail where that one value outweighs the others' scatter. So the margin
    also covers a share p of zeros, all of which the arm would have missed with probability (1 − p)ⁿ = `tail`.
    """
    centre = (means * counts / (counts + 1)).clip(min=1e-100)
    variance = (squares + centre * means.clip(min=1e-100)) / (counts + 1) / (counts + 2)
    size = (centre * (1 - centre) / variance - 1).clip(min=1e-9)  # a beta variable needs a positive size
    unseen_share = -np.expm1(np.log(tail) / counts)
    return np.maximum(means - beta_quantile(centre * size, (1 - centre) * size, tail), means * unseen_share)


def farthest_score(draws: float) -> float:
    """The largest of so many standard normal numbers is about this large."""
    return -float(ndtri(1 / (max(draws, 1) + 1)))


def weighted_sum_limits(weights: Floats, means: Floats, margins: Floats) -> Floats:
    """Rows of (estimate, low, high) for `weights @ means`. The arms' margins add in squares (MOVER)."""
    rising, falling = weights.clip(min=0) ** 2, weights.clip(max=0) ** 2
    estimate, (below, above) = weights @ means, margins
    down, up = rising @ below**2 + falling @ above**2, rising @ above**2 + falling @ below**2
    return np.column_stack([estimate, estimate - np.sqrt(down), estimate + np.sqrt(up)])


def difference_margin(plain: Floats, cautious: Floats, first: Ints | int, second: Ints | int) -> Floats:
    """How far the mean of arm `first` less that of `second` may lie below its estimate.

    The two margins add in squares. With Student's margins alone this is Banerjee's interval, which holds
    for normal rewards of unequal variances. The cautious margin is used for one of the two arms, whichever
    gives the wider interval.
    """
    below, above = 0, 1
    return np.maximum(
        np.hypot(cautious[below, first], plain[above, second]),
        np.hypot(plain[below, first], cautious[above, second]),
    )
