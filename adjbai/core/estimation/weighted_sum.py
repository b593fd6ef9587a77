"""The sum of one outcome over weighted trials, and the interval for its mean."""

import math
from collections import Counter
from functools import reduce
from typing import Any, NamedTuple, cast

import numpy as np

from adjbai.core.arrays import Floats
from adjbai.core.estimation.beta import beta_quantile


class WeightedSum(NamedTuple):
    """The sum of an outcome that is never negative, each trial's value times its importance weight.

    The outcome is one number, a number for each arm, or a count for each bin of a histogram. All values are
    in units of exp(``log_scale``), so that their squares stay within floating point however rare it is.
    """

    trials: int
    total: float | list[float] | dict[str, int]
    of_squares: float = 0.0
    largest: float = 0.0  # the most that one more trial could add
    log_scale: float = 0.0

    def plus(self, other: "WeightedSum") -> "WeightedSum":
        if other.log_scale > self.log_scale:
            return other.plus(self)
        factor = math.exp(other.log_scale - self.log_scale) if other.largest else 1.0
        total: Any
        if isinstance(self.total, dict) and isinstance(other.total, dict):
            total = Counter(self.total)
            total.update(other.total)
        elif isinstance(self.total, list):
            total = np.add(self.total, np.array(other.total)).tolist()
        else:
            total = cast(float, self.total) + factor * cast(float, other.total)
        return WeightedSum(
            self.trials + other.trials,
            total,
            self.of_squares + factor**2 * other.of_squares,
            max(self.largest, factor * other.largest),
            self.log_scale,
        )

    @staticmethod
    def of_unweighted(parts: "list[WeightedSum]") -> "WeightedSum":
        """Gives the same as ``plus`` from left to right, to the last digit, but quickly."""
        if isinstance(parts[0].total, dict):
            return reduce(WeightedSum.plus, parts)
        trials, totals, squares, largest, _ = zip(*parts, strict=True)
        total, of_squares = (np.add.accumulate(np.array(one))[-1].tolist() for one in (totals, squares))
        return WeightedSum(sum(trials), total, of_squares, max(largest))

    def shares(self) -> Floats:
        """Each arm's share of the total. It is NaN if no arm has any."""
        totals = np.array(self.total).clip(min=0)
        return totals / totals.sum() if totals.any() else np.full(len(totals), np.nan)

    def mean(self, lower_tail: float = 0.025) -> tuple[float, float, float]:
        """The mean of a one-number outcome, and the ends of its 95% interval.

        The ends are Gaffke's bounds. Each adds one imagined trial, with the least or the largest value, and
        takes a quantile of the trials' mean under uniformly random weights. So the upper end allows for a
        costly outcome that has not been drawn yet. For values of 0 and 1 they are Clopper and Pearson's.
        """
        assert not isinstance(self.total, list | dict)
        if not self.largest:
            return 0.0, 0.0, math.inf
        total, of_squares = self.total / self.largest, self.of_squares / self.largest**2
        low = _quantile_of_mean(total, of_squares, self.trials + 1, lower_tail)
        high = _quantile_of_mean(total + 1, of_squares + 1, self.trials + 1, 0.975)
        unit = self.largest * math.exp(self.log_scale)
        return unit * total / self.trials, unit * low, unit * high


def _quantile_of_mean(total: float, of_squares: float, count: int, level: float) -> float:
    """A quantile of the randomly weighted mean of values in [0, 1], from the beta law of equal variance."""
    mean = total / count
    variance = (of_squares / count - mean**2) / (count + 1)
    if variance <= 0 or mean >= 1:
        return mean
    size = mean * (1 - mean) / variance - 1
    return float(beta_quantile(mean * size, (1 - mean) * size, level))
