"""The race between the best arm and its neighbours, the tilts that make it lose, and the exact exponent."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from adjbai.core.algorithms.static.orders import Plan
from adjbai.core.arrays import Floats, Ints
from adjbai.core.simulation.bins import Bins, finer_bins
from adjbai.core.simulation.instance import Instance
from adjbai.core.simulation.rivals import Rivals

_UNRESOLVED_SHARE = 1e-3  # of the variance; the exponent takes this much of the drift as Gaussian
_MOST_WORK_FOR_RATE = 2e7  # bins × arms × neighbours
_STEEPEST_TILT = 100.0  # past these log-odds the proposals lose the tables that matter
_RELEVANT_RATE = 15.0  # a neighbour whose term is this much smaller in logarithm is hardly ever picked


class Tilt(NamedTuple):
    eta: float
    shifts: Floats
    rate: float
    converged: bool


class Contest:
    """The estimated lead of each neighbour j over the best arm: ``influence[j] @ reward sums``.

    With ``beyond_epsilon``, the leads are those of the vertices that are more than ε below the best instead.
    """

    def __init__(
        self, instance: Instance, shares: Floats, fixed_counts: bool, beyond_epsilon: bool = False
    ) -> None:
        self.instance, self.fixed_counts = instance, fixed_counts
        self.rivals = rivals = Rivals(instance, shares, fixed_counts)
        self.support, self.shares, self.pulls = rivals.support, rivals.shares, rivals.pulls
        differences, self.gaps = rivals.beyond_epsilon() if beyond_epsilon else rivals.neighbours()
        self.influence = differences @ rivals.readout.T
        self.noise_per_pull = (instance.noise.noise * self.influence) ** 2
        self.noise_variance = self.noise_per_pull @ self.pulls
        self._loadings = instance.loadings[self.support]

    def solve(
        self, allowed: Callable[[float], float], most_bins: float = np.inf
    ) -> tuple[Bins, list[Tilt], bool]:
        """The fewest bins that leave at most ``allowed(rate)`` of each tilt undone, the tilts on them, and
        whether the tilts that matter can be relied on.

        What is undone is η² times the variance within bins: the variance that it adds to a log-weight.
        """
        importance = (self.influence**2 * self.shares).sum(axis=0) @ self._loadings**2
        for bins in finer_bins(self.instance.sequence, importance):
            tilts = self._tilts(bins)
            etas, rates = np.array([(tilt.eta, tilt.rate) for tilt in tilts]).T
            relevant = np.flatnonzero(rates <= rates.min() + _RELEVANT_RATE).tolist()
            resolved = (etas**2 * self._within(bins))[relevant].max() <= allowed(rates.min())
            if resolved or len(bins.lengths) >= most_bins:
                break
        means = self.means(bins)
        steepness = max(etas[j] * np.ptp(self.scores(means, bins.lengths, j), axis=1).max() for j in relevant)
        return (
            bins,
            tilts,
            resolved and steepness <= _STEEPEST_TILT and all(tilts[j].converged for j in relevant),
        )

    def means(self, bins: Bins) -> Floats:
        return self.instance.base[self.support] + bins.profile @ self._loadings.T

    def scores(self, means: Floats, lengths: Ints, neighbour: int) -> Floats:
        """G, less the effects that no order of play can change."""
        if self.fixed_counts:
            means = means - lengths @ means / lengths.sum()
        scores = means * self.influence[neighbour]
        return scores - (scores @ self.shares)[:, None]

    def _tilts(self, bins: Bins) -> list[Tilt]:
        if self.fixed_counts and len(bins.lengths) == 1:
            etas = self.gaps / (self.noise_variance + self._within(bins))
            return [
                Tilt(eta, np.log(self.shares), eta * gap / 2, True)
                for eta, gap in zip(etas, self.gaps, strict=True)
            ]
        from adjbai.core.simulation.tilt import solve_tilt

        means, lengths = self.means(bins), bins.lengths.astype(float)
        variances = self._within(bins) + self.fixed_counts * self.noise_variance
        found: dict[int, Tilt] = {}
        least_rate = np.inf
        for j in np.argsort(self.gaps**2 / self.noise_variance, kind="stable"):
            noise_per_pull = self.noise_per_pull[j] * (not self.fixed_counts)
            problem = (self.scores(means, bins.lengths, j), self.gaps[j], lengths, self.pulls, noise_per_pull)
            found[j] = Tilt(*solve_tilt(*problem, variances[j], self.fixed_counts, least_rate))
            least_rate = min(least_rate, found[j].rate)
        return [found[j] for j in range(len(found))]

    def _within(self, bins: Bins) -> Floats:
        """The variance of each lead that comes from the order within bins."""
        per_arm = ((self._loadings @ bins.scatter) * self._loadings).sum(axis=1)
        common = (self.influence * self.shares) @ self._loadings
        spread = (self.influence**2 * self.shares) @ per_arm - ((common @ bins.scatter) * common).sum(axis=1)
        return spread.clip(min=0)


def error_exponent(instance: Instance, plan: Plan) -> float:
    """The large-deviation value of −ln P at this T, for the unrounded design. NaN if it was not found."""
    fixed_counts, beyond_epsilon = plan.counts is not None, instance.forgives_a_vertex
    if beyond_epsilon and not (fixed_counts and len(instance.sequence.lengths) == 1):
        return np.nan  # the half-spaces touch the errors' most likely point only if the estimate is Gaussian
    contest = Contest(instance, plan.weights, fixed_counts, beyond_epsilon)
    most_bins = _MOST_WORK_FOR_RATE / contest.influence.size
    _, tilts, reliable = contest.solve(lambda rate: 2 * rate * _UNRESOLVED_SHARE, most_bins)
    return min(tilt.rate for tilt in tilts) if reliable else np.nan
