"""The likeliest ways for a neighbour to be estimated above the best arm, and the exponent that they give."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from adjbai.core.algorithms.plan import Plan
from adjbai.core.arrays import Floats
from adjbai.core.bandit.bins import Bins, finer_bins
from adjbai.core.bandit.instance import Instance
from adjbai.core.estimation.importance.rivals import Rivals

if TYPE_CHECKING:
    from adjbai.core.bandit.rate import Lead

_UNRESOLVED_SHARE = 1e-3  # the exponent treats this share of the variance as Gaussian, within bins
_MOST_WORK_FOR_RATE = 2e7  # bins × arms × neighbours, which bounds the time of an exact constant
_STEEPEST_TILT = 100.0  # in log-odds; a steeper tilt would hardly ever draw some trials that matter
_RELEVANT_EXPONENT = 15.0  # a neighbour whose term is this much smaller in logarithm is hardly ever picked
_NEGLIGIBLE_EXPONENT = 45.0  # a term this far below the largest one is beyond double precision


class Tilt(NamedTuple):
    exponent: float  # the rate times T
    point: Floats  # η, and then the prices (see ``bandit/rate.py``)
    converged: bool


class Contest:
    """The estimated lead of each neighbour j over the best arm: ``influence[j] @ reward sums``.

    With ``beyond_epsilon``, the leads are those of the vertices that are more than ε below the best instead.
    ``shares`` are the plan's, before or after rounding.
    """

    def __init__(self, instance: Instance, plan: Plan, shares: Floats, beyond_epsilon: bool = False) -> None:
        self.instance, self.fixed_counts = instance, plan.fixes_counts
        self.rivals = rivals = Rivals(instance, plan, shares)
        self.support, self.shares, self.pulls = rivals.support, rivals.shares, rivals.pulls
        differences, self.gaps = rivals.beyond_epsilon() if beyond_epsilon else rivals.neighbours()
        self.influence = differences @ rivals.readout.T
        self.law = instance.law.of_arms(self.support)
        self._noise_variance = (self.law.scales * self.influence) ** 2 @ self.pulls
        self._loadings = instance.loadings[self.support]

    def solve(
        self, allowed: Callable[[float], float], most_bins: float = np.inf
    ) -> tuple[Bins, list[Tilt], bool]:
        """Returns the bins, each neighbour's tilt on them, and whether the tilts that matter are reliable.

        The order within a bin is not tilted, which adds η² times its variance to that of a log-weight. The
        bins are the fewest for which this is at most ``allowed(exponent)``.
        """
        importance = (self.influence**2 * self.shares).sum(axis=0) @ self._loadings**2
        # 0/1 rewards within a bin are tilted round by round, which would waste long segments.
        by_segment = self.law.mean_is_chance and self.instance.by_segment(len(self.support))
        for bins in finer_bins(self.instance.sequence, importance):
            if by_segment and not bins.exact:
                continue
            tilts = self._tilts(bins)
            etas, exponents = np.array([(tilt.point[0], tilt.exponent) for tilt in tilts]).T
            relevant = np.flatnonzero(exponents <= exponents.min() + _RELEVANT_EXPONENT).tolist()
            resolved = (etas**2 * self._within(bins))[relevant].max() <= allowed(exponents.min())
            if resolved or len(bins.lengths) >= most_bins:
                break
        return bins, tilts, resolved and self._are_usable(bins, {j: tilts[j] for j in relevant})

    def means(self, bins: Bins) -> Floats:
        return self.instance.base[self.support] + bins.profile @ self._loadings.T

    def tilted_orders(self, bins: Bins, tilts: dict[int, Tilt]) -> Iterator[Floats]:
        """For each of these neighbours, what its tilt adds to the log-probability of each arm in each bin."""
        from adjbai.core.bandit.rate import tilted_order

        lead = self._leads(bins)
        return (tilted_order(lead(j), tilt.point) for j, tilt in tilts.items())

    def order_matters(self, bins: Bins) -> bool:
        """Whether the pulls of each arm in each bin are random."""
        return not self.fixed_counts or len(bins.lengths) > 1

    def _are_usable(self, bins: Bins, tilts: dict[int, Tilt]) -> bool:
        if not all(tilt.converged for tilt in tilts.values()):
            return False
        orders = self.tilted_orders(bins, tilts) if self.order_matters(bins) else ()
        return all(log_factors.min() >= -_STEEPEST_TILT for log_factors in orders)

    def _tilts(self, bins: Bins) -> list[Tilt]:
        if self.law.is_normal and not self.order_matters(bins):  # a normal lead needs no compiled solver
            etas = self.gaps / (self._noise_variance + self._within(bins))
            exponents = etas * self.gaps / 2
            return [Tilt(*found, True) for found in zip(exponents, etas[:, None], strict=True)]
        from adjbai.core.bandit.rate import least_rate

        # The closest neighbours come first, so that the solver can leave a negligible one early.
        lead, budget = self._leads(bins), bins.sequence.budget
        found, least = {}, np.inf
        for j in np.argsort(self.gaps**2 / self._noise_variance, kind="stable").tolist():
            rate, point, converged = least_rate(lead(j), (least + _NEGLIGIBLE_EXPONENT) / budget)
            found[j] = Tilt(rate * budget, point, converged)
            least = min(least, rate * budget)
        return [found[j] for j in range(len(found))]

    def _leads(self, bins: Bins) -> Callable[[int], "Lead"]:
        """Describes a neighbour's lead for the solver, which takes everything per round."""
        from adjbai.core.bandit.rate import Lead

        budget = bins.sequence.budget
        shared = self.means(bins), bins.lengths / budget, self.shares, self.law, self.fixed_counts
        # A 0/1 reward in a random round of a bin has the bin's mean as its chance, which covers the order.
        variances = self._within(bins) * (not self.law.mean_is_chance) / budget
        return lambda j: Lead(self.influence[j], self.gaps[j] / budget, *shared, variance=variances[j])

    def _within(self, bins: Bins) -> Floats:
        """The variance of each lead that comes from the order within bins.

        Drift that moves the lead alike whichever arm is played adds none. With 0/1 rewards it counts all the
        same, since tosses at the bin's mean chance vary by that much more than the real ones do.
        """
        per_arm = ((self._loadings @ bins.scatter) * self._loadings).sum(axis=1)
        spread = (self.influence**2 * self.shares) @ per_arm
        if not self.law.mean_is_chance:
            common = (self.influence * self.shares) @ self._loadings
            spread -= ((common @ bins.scatter) * common).sum(axis=1)
        return spread.clip(min=0)


def exact_exponent(instance: Instance, plan: Plan) -> float:
    """The large-deviation value of −ln P at this T, for the unrounded design. NaN if it was not found."""
    beyond_epsilon = instance.forgives_a_vertex
    is_gaussian = plan.fixes_counts and len(instance.sequence.lengths) == 1 and instance.law.is_normal
    if beyond_epsilon and not is_gaussian:
        return np.nan  # the half-spaces touch the errors' most likely point only if the estimate is Gaussian
    if not (instance.noise.is_linear or Rivals(instance, plan, plan.weights).expects_the_best):
        return np.nan
    contest = Contest(instance, plan, plan.weights, beyond_epsilon)
    most_bins = _MOST_WORK_FOR_RATE / contest.influence.size
    _, tilts, reliable = contest.solve(lambda exponent: 2 * exponent * _UNRESOLVED_SHARE, most_bins)
    return min(tilt.exponent for tilt in tilts) if reliable else np.nan
