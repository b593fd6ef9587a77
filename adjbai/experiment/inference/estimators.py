"""Two ways to estimate the arms' mean rewards: each from its own rounds, or all through the linear model.

Both give rows of (estimate, low, high). `sign` is 1 if higher rewards are better, and −1 if lower are.
"""

import numpy as np

from adjbai.core.algorithms.static.algorithm import best_vertices
from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Floats, Ints
from adjbai.core.design.variance import readout, root_and_kernel, variances_under
from adjbai.core.errors import InfeasibleError, listed
from adjbai.core.limits import require_at_most
from adjbai.experiment.base_level import level_direction
from adjbai.experiment.inference.days import Days
from adjbai.experiment.inference.intervals import Samples, difference_margin, weighted_sum_limits
from adjbai.experiment.inference.looks import final_tail, simultaneous_tail

MAX_WEIGHTS = 10**9  # arms × arms played; more would take minutes
_WEIGHTS_AT_ONCE = 1 << 20  # 8 MB
_MISFIT_FALSE_ALARM = 0.01  # over all arms; a true model loses its decision this often


class OwnMeans:
    """Assumes nothing about how arms are related. An arm that was not played has NaN for its estimate."""

    def __init__(self, arms: int, samples: Samples) -> None:
        self._arms, self._samples = arms, samples
        self._means = self._for_all_arms(samples.means)
        self.pairs = arms * (arms - 1) // 2

    def best(self, sign: int) -> int | None:
        return int(np.nanargmax(sign * self._means)) if len(self._samples.arms) else None

    def rivals(self, arm: int) -> Ints:
        return np.delete(np.arange(self._arms), arm)

    def final_tail(self, error: float) -> float:
        return final_tail(error)

    def means(self, tail: float) -> Floats:
        below, above = self._for_all_arms(self._samples.own_margins(tail)[1])
        return np.column_stack([self._means, self._means - below, self._means + above])

    def differences(self, first: Ints | int, second: Ints | int, tail: float) -> Floats:
        plain, cautious = map(self._for_all_arms, self._samples.own_margins(tail))
        estimate = self._means[first] - self._means[second]
        low = estimate - difference_margin(plain, cautious, first, second)
        high = estimate + difference_margin(plain, cautious, second, first)
        return np.column_stack([estimate, low, high])

    def daily_differences(self, days: Days, first: Ints | int, second: Ints | int) -> tuple[Floats, Floats]:
        """The differences on each day, and their variances, with a row for each day."""
        means, variances = self._for_all_arms(days.means), self._for_all_arms(days.variances)
        first, second = np.broadcast_arrays(first, second)
        return means[:, first] - means[:, second], variances[:, first] + variances[:, second]

    def _for_all_arms(self, values: Floats) -> Floats:
        filled = np.full((*values.shape[:-1], self._arms), np.nan)
        filled[..., self._samples.arms] = values
        return filled


class LinearFit:
    """Least squares, as in lines 9 and 10 of Algorithm 1, on the pulls that were really made."""

    def __init__(self, arm_set: ArmSet, samples: Samples) -> None:
        require_at_most(len(arm_set) * len(samples.arms), MAX_WEIGHTS, "pairs of an arm and a played arm")
        self._arm_set, self._samples = arm_set, samples
        played, pulls = arm_set.coordinates[samples.arms], samples.counts
        unknown = np.arange(len(arm_set))
        if len(played):
            unknown = unknown[np.isinf(variances_under(arm_set.coordinates, *root_and_kernel(played, pulls)))]
        if len(unknown):
            names = listed(unknown, show=lambda arm: repr(arm_set.names[arm]))
            raise InfeasibleError(
                f"no winner can be named: there is no reward for {names}, and the arms that have one do not "
                "determine theirs"
            )
        # This (rank, played) matrix turns the played arms' average rewards into θ̂.
        self._weights = readout(played, pulls).T * pulls
        self.pairs = len(arm_set.graph.edges)

    def best(self, sign: int) -> int:
        theta = sign * self._weights @ self._samples.means
        return int(best_vertices(self._arm_set, theta[None], np.random.default_rng(0))[0])

    def rivals(self, arm: int) -> Ints:
        """An arm that beats its adjacent arms beats all arms (Lemma 1)."""
        return self._arm_set.graph.neighbours(arm)

    def final_tail(self, error: float) -> float:
        return simultaneous_tail(error, self.pairs, self._arm_set.rank)

    def means(self, tail: float) -> Floats:
        return self._limits(self._arm_set.coordinates, tail)

    def differences(self, first: Ints | int, second: Ints | int, tail: float) -> Floats:
        return self._limits(self._arm_set.coordinates[first] - self._arm_set.coordinates[second], tail)

    def daily_differences(self, days: Days, first: Ints | int, second: Ints | int) -> tuple[Floats, Floats]:
        weights = (self._arm_set.coordinates[first] - self._arm_set.coordinates[second]) @ self._weights
        return days.means @ weights.T, days.variances @ weights.T**2

    def misfits(self) -> Ints:
        """The played arms whose own average lies too far from the model's value, the farthest first.

        If there are none, the model has no intercept and the lowest reward is zero, as with sales, this
        returns the arms whose mean the model puts clearly below zero.
        """
        samples, coordinates = self._samples, self._arm_set.coordinates
        tail = _MISFIT_FALSE_ALARM / (2 * len(samples.arms))
        miss, low, high = self._limits(coordinates[samples.arms], tail, less_own=True).T
        rounding = 1e-9 * max(-samples.lowest, samples.highest)
        is_misfit = (low > rounding) | (high < -rounding)
        order = np.argsort(-np.abs(miss), kind="stable")
        if is_misfit.any() or not samples.stops_at_zero or level_direction(coordinates) is not None:
            return samples.arms[order[is_misfit[order]]]
        highest = self.means(_MISFIT_FALSE_ALARM / len(coordinates))[:, 2]
        return np.flatnonzero(highest < -rounding)

    def _limits(self, directions: Floats, tail: float, less_own: bool = False) -> Floats:
        """Intervals for `directions @ θ̄`. With `less_own`, row k has the k-th played arm's mean taken off."""
        samples = self._samples
        margins, step = samples.gaffke_margins(tail), max(1, _WEIGHTS_AT_ONCE // len(samples.arms))
        pieces = []
        for start in range(0, len(directions), step):
            piece = directions[start : start + step] @ self._weights
            if less_own:
                piece -= np.eye(len(piece), len(samples.arms), k=start)
            pieces.append(weighted_sum_limits(piece, samples.means, margins))
        return np.vstack(pieces)


Estimator = OwnMeans | LinearFit
