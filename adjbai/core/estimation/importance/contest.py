"""The likeliest ways for a neighbour to be estimated above the best arm, and the exponent that they give."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from adjbai.core.algorithms.static.orders import Plan
from adjbai.core.arrays import Floats, Ints
from adjbai.core.bandit.bins import Bins, finer_bins
from adjbai.core.bandit.instance import Instance
from adjbai.core.estimation.importance.rivals import Rivals

_UNRESOLVED_SHARE = 1e-3  # the exponent treats this share of the variance as Gaussian, within bins
_MOST_WORK_FOR_RATE = 2e7  # bins × arms × neighbours
_STEEPEST_TILT = 100.0  # log-odds; a steeper tilt would hardly ever draw some tables that matter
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
        """Returns the bins, each neighbour's tilt on them, and whether the tilts that matter are reliable.

        The order within a bin is not tilted, which adds η² times its variance to that of a log-weight. The
        bins are the fewest for which this is at most ``allowed(rate)``.
        """
        importance = (self.influence**2 * self.shares).sum(axis=0) @ self._loadings**2
        # 0/1 rewards within a bin are tilted round by round, which would waste long segments.
        by_segment = self.instance.noise.bernoulli and self.instance.by_segment(len(self.support))
        for bins in finer_bins(self.instance.sequence, importance):
            if by_segment and not bins.exact:
                continue
            tilts = self._tilts(bins)
            etas, rates = np.array([(tilt.eta, tilt.rate) for tilt in tilts]).T
            relevant = np.flatnonzero(rates <= rates.min() + _RELEVANT_RATE).tolist()
            resolved = (etas**2 * self._within(bins))[relevant].max() <= allowed(rates.min())
            if resolved or len(bins.lengths) >= most_bins:
                break
        means = self.means(bins)
        steepness = max(
            np.ptp(self.log_odds(means, bins.lengths, j, etas[j]), axis=1).max() for j in relevant
        )
        converged = all(tilts[j].converged for j in relevant)
        return bins, tilts, resolved and converged and steepness <= _STEEPEST_TILT

    def means(self, bins: Bins) -> Floats:
        return self.instance.base[self.support] + bins.profile @ self._loadings.T

    def log_odds(self, means: Floats, lengths: Ints, neighbour: int, eta: float) -> Floats:
        """What the tilt adds to the log-probability of each arm in each bin, apart from its shifts."""
        if not self.instance.noise.discrete:
            return eta * self._scores(means, lengths, neighbour)
        from adjbai.core.estimation.importance.discrete_tilt import Coins

        coins = Coins.of(self.instance.noise, means)
        return coins.cumulants(eta * self.influence[neighbour], lengths, self.fixed_counts)[0]

    def _scores(self, means: Floats, lengths: Ints, neighbour: int) -> Floats:
        """Each pull's mean effect on the lead (G in ``tilt.py``), less what no order of play can change."""
        if self.fixed_counts:
            means = means - lengths @ means / lengths.sum()
        scores = means * self.influence[neighbour]
        return scores - (scores @ self.shares)[:, None]

    def _tilts(self, bins: Bins) -> list[Tilt]:
        if self.instance.noise.discrete:
            return self._discrete_tilts(bins)
        if self.fixed_counts and len(bins.lengths) == 1:
            etas = self.gaps / (self.noise_variance + self._within(bins))
            return [
                Tilt(eta, np.log(self.shares), eta * gap / 2, True)
                for eta, gap in zip(etas, self.gaps, strict=True)
            ]
        from adjbai.core.estimation.importance.tilt import solve_tilt

        means, lengths = self.means(bins), bins.lengths.astype(float)
        variances = self._within(bins) + self.fixed_counts * self.noise_variance

        def solve(j: int, least_rate: float) -> tuple[float, Floats, float, bool]:
            noise_per_pull = self.noise_per_pull[j] * (not self.fixed_counts)
            problem = self._scores(means, bins.lengths, j), self.gaps[j], lengths, self.pulls, noise_per_pull
            return solve_tilt(*problem, variances[j], self.fixed_counts, least_rate)

        return self._closest_first(solve)

    def _discrete_tilts(self, bins: Bins) -> list[Tilt]:
        from adjbai.core.estimation.importance.discrete_tilt import Coins, solve_discrete_tilt

        noise = self.instance.noise
        coins = Coins.of(noise, self.means(bins))
        # A 0/1 reward in a random round of a bin has the bin's mean as its chance, which covers the order.
        variances = self._within(bins) * (not noise.bernoulli)

        def solve(j: int, least_rate: float) -> tuple[float, Floats, float, bool]:
            first_eta = self.gaps[j] / self.noise_variance[j]
            problem = coins, self.influence[j], first_eta, bins.lengths, self.pulls
            return solve_discrete_tilt(*problem, variances[j], self.fixed_counts, least_rate)

        return self._closest_first(solve)

    def _closest_first(self, solve: Callable[[int, float], tuple[float, Floats, float, bool]]) -> list[Tilt]:
        """Solves each neighbour's tilt. The least rate so far lets ``solve`` leave a negligible one early."""
        found: dict[int, Tilt] = {}
        least_rate = np.inf
        for j in np.argsort(self.gaps**2 / self.noise_variance, kind="stable"):
            found[j] = Tilt(*solve(j, least_rate))
            least_rate = min(least_rate, found[j].rate)
        return [found[j] for j in range(len(found))]

    def _within(self, bins: Bins) -> Floats:
        """The variance of each lead that comes from the order within bins.

        Drift that moves the lead alike whichever arm is played adds none. With 0/1 rewards it counts all the
        same, since tosses at the bin's mean chance vary by that much more than the real ones do.
        """
        per_arm = ((self._loadings @ bins.scatter) * self._loadings).sum(axis=1)
        spread = (self.influence**2 * self.shares) @ per_arm
        if not self.instance.noise.bernoulli:
            common = (self.influence * self.shares) @ self._loadings
            spread -= ((common @ bins.scatter) * common).sum(axis=1)
        return spread.clip(min=0)


def error_exponent(instance: Instance, plan: Plan) -> float:
    """The large-deviation value of −ln P at this T, for the unrounded design. NaN if it was not found."""
    fixed_counts, beyond_epsilon = plan.counts is not None, instance.forgives_a_vertex
    is_gaussian = fixed_counts and len(instance.sequence.lengths) == 1 and instance.noise.gaussian
    if beyond_epsilon and not is_gaussian:
        return np.nan  # the half-spaces touch the errors' most likely point only if the estimate is Gaussian
    contest = Contest(instance, plan.weights, fixed_counts, beyond_epsilon)
    most_bins = _MOST_WORK_FOR_RATE / contest.influence.size
    _, tilts, reliable = contest.solve(lambda rate: 2 * rate * _UNRESOLVED_SHARE, most_bins)
    return min(tilt.rate for tilt in tilts) if reliable else np.nan
