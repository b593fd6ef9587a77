"""What trials add up to, and the estimate and 95% interval that follow."""

import math
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from scipy.special import betaincinv, ndtri

from adjbai.core.arrays import Floats

Method = Literal["plain", "importance"]

NORMAL_QUANTILE = 1.959963984540054  # 97.5%
_LEAST_EFFECTIVE_TRIALS = 100
_LARGEST_WEIGHT_SHARE = 0.05


@dataclass(frozen=True)
class Estimate:
    """An error probability in natural logarithms, with its 95% interval."""

    log_error: float
    log_error_low: float
    log_error_high: float
    trials: int
    failures: int
    method: Method

    @property
    def error(self) -> float:
        return math.exp(self.log_error)

    @property
    def precision(self) -> float:
        """Half the interval's width, as a share of the estimate."""
        above, below = self.log_error_high - self.log_error, self.log_error_low - self.log_error
        if math.isinf(self.log_error_low) or above > 100:
            return math.inf
        return (math.exp(above) - math.exp(below)) / 2


@dataclass(frozen=True)
class Tally:
    """The sums are of importance weights, divided by the largest one, exp(``log_largest``)."""

    trials: int = 0
    failures: int = 0
    log_largest: float = 0.0
    total: float = 0.0
    total_of_squares: float = 0.0

    @classmethod
    def of_weights(cls, log_weights: Floats) -> Self:
        failures = int(np.count_nonzero(log_weights > -np.inf))
        if not failures:
            return cls(len(log_weights))
        largest = float(log_weights.max())
        weights = np.exp(log_weights - largest)
        return cls(len(weights), failures, largest, float(weights.sum()), float((weights**2).sum()))

    def __add__(self, other: "Tally") -> "Tally":
        weighted = [part for part in (self, other) if part.total]
        largest = max((part.log_largest for part in weighted), default=0.0)
        return Tally(
            self.trials + other.trials,
            self.failures + other.failures,
            largest,
            math.fsum(part.total * math.exp(part.log_largest - largest) for part in weighted),
            math.fsum(
                part.total_of_squares * math.exp(2 * (part.log_largest - largest)) for part in weighted
            ),
        )

    def estimate(self, method: Method, among: int = 1) -> Estimate:
        """``among`` is the number of estimates of which ``worst`` will take the largest.

        If their probabilities are equal, each lower end has its own chance to lie too high, while the upper
        ends hardly ever all lie too low. So the lower ends share the whole 5%.
        """
        lower_tail = min(0.025, 0.05 / among)
        logs = self._clopper_pearson(lower_tail) if method == "plain" else self._weighted_mean(lower_tail)
        return Estimate(*logs, self.trials, self.failures, method)

    def _clopper_pearson(self, lower_tail: float) -> tuple[float, float, float]:
        failures, successes = self.failures, self.trials - self.failures
        high = math.log(betaincinv(failures + 1, successes, 0.975)) if successes else 0.0
        if not failures:
            return -math.inf, -math.inf, high
        low = math.log(betaincinv(failures, successes + 1, lower_tail))
        return math.log(failures / self.trials), low, high

    def _weighted_mean(self, lower_tail: float) -> tuple[float, float, float]:
        if not self.total:
            return -math.inf, -math.inf, 0.0
        centre = self.log_largest + math.log(self.total / self.trials)
        effective_trials = self.total**2 / self.total_of_squares
        if effective_trials < _LEAST_EFFECTIVE_TRIALS or self.total * _LARGEST_WEIGHT_SHARE < 1:
            # A few weights carry the estimate, so their spread says nothing about its error.
            return min(centre, 0.0), -math.inf, 0.0
        # The second term allows for an outcome too rare to have been drawn yet, as when all weights agree.
        variance = max(1 / effective_trials - 1 / self.trials, 0.0) + 1 / self.trials**2
        margin = NORMAL_QUANTILE * math.sqrt(variance)
        low = min(centre, 0.0) + float(ndtri(lower_tail)) * math.sqrt(variance)
        return min(centre, 0.0), low, min(centre + margin, 0.0)


def precision_floor(most_failures: int, least_successes: int, most_trials: int) -> float:
    """No plain tally within these limits is more precise, since its interval is wider than the normal one."""
    if least_successes < 100 or most_trials > 10**13:  # beyond that, SciPy's quantiles lose their digits
        return 0.0
    effective = max(most_failures, 1) * (1 + most_failures / least_successes)
    return 0.99 * NORMAL_QUANTILE / math.sqrt(effective)


def worst(estimates: list[Estimate]) -> Estimate:
    """The largest of several probabilities. Each end of its interval is the largest such end."""
    top = max(estimates, key=lambda estimate: estimate.log_error)
    low = max(estimate.log_error_low for estimate in estimates)
    high = max(estimate.log_error_high for estimate in estimates)
    return Estimate(top.log_error, low, high, top.trials, top.failures, top.method)
