"""Intervals for weighted sums of arms' mean rewards that hold under any drift.

In a shuffled schedule an arm's rounds are a simple random sample of all rounds, so its average reward is
unbiased for its mean over the whole experiment. The scatter of its own rewards, which holds both the noise
and the drift, bounds the variance from above (Neyman). No variance is pooled: drift need not hit arms alike.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import betaincinv, chdtri, ndtr

from adjbai.core.arrays import Floats, Ints
from adjbai.core.errors import InputError

_WIDEST_RANGE = 1e100  # of rewards, so that their squares neither overflow nor vanish


@dataclass(frozen=True)
class Samples:
    """The rewards of each arm that was played."""

    arms: Ints
    counts: Ints
    means: Floats
    squares: Floats  # summed around the arm's mean
    lowest: float  # of all arms' rewards
    highest: float

    @classmethod
    def of(cls, played: Ints, rewards: Floats) -> Self:
        lowest, highest = float(rewards.min()), float(rewards.max())
        if lowest == highest:  # nothing has happened yet, as with 0/1 rewards and no conversion
            lowest, highest = min(lowest, 0.0), max(highest, 1.0)
        if not 1 / _WIDEST_RANGE < highest - lowest < _WIDEST_RANGE:
            raise InputError(f"the rewards run from {lowest:g} to {highest:g}; give them in another unit")
        counts = np.bincount(played)
        means = np.bincount(played, rewards) / counts.clip(min=1)
        deviations = means[played]
        deviations -= rewards
        squares = np.bincount(played, np.square(deviations, out=deviations)).astype(float)
        arms = np.flatnonzero(counts)
        return cls(arms, counts[arms], means[arms], squares[arms], lowest, highest)

    def margins(self, tail: float) -> tuple[Floats, Floats]:
        """How far each arm's true mean may lie below and above its average, each but for a chance `tail`."""
        spread = self.highest - self.lowest
        means, squares = (self.means - self.lowest) / spread, self.squares / spread**2
        below, above = (_margin_below(self.counts, side, squares, tail) for side in (means, 1 - means))
        return spread * below, spread * above


def _margin_below(counts: Ints, means: Floats, squares: Floats, tail: float) -> Floats:
    """Gaffke's bound for rewards in [0, 1]: a quantile of their Dirichlet-weighted mean, with one 0 added.

    That mean is taken as the beta variable of equal mean and variance. The result is Clopper–Pearson exactly
    for 0/1 rewards and the normal limit for many rewards, and allows for a rare value this arm has missed.
    """
    centre = (means * counts / (counts + 1)).clip(min=1e-100)
    variance = (squares + centre * means.clip(min=1e-100)) / (counts + 1) / (counts + 2)
    size = centre * (1 - centre) / variance - 1
    return (means - betaincinv(centre * size, (1 - centre) * size, tail)).clip(min=0)


def limits(weights: Floats, means: Floats, below: Floats, above: Floats) -> Floats:
    """Rows of (estimate, low, high) for `weights @ means`. The arms' margins add in squares (MOVER)."""
    rising, falling = weights.clip(min=0) ** 2, weights.clip(max=0) ** 2
    estimate = weights @ means
    down, up = rising @ below**2 + falling @ above**2, rising @ above**2 + falling @ below**2
    return np.column_stack([estimate, estimate - np.sqrt(down), estimate + np.sqrt(up)])


def simultaneous_tail(confidence: float, edges: int, rank: int) -> float:
    """The tail for each end at which the intervals of all edges hold together: Bonferroni's, or Scheffé's.

    The winner is picked from the same data, so allowing for its own edges alone would not be enough.
    """
    return max((1 - confidence) / (2 * edges), float(ndtr(-np.sqrt(chdtri(rank, 1 - confidence)))))
