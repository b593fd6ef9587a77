"""What weighted trials add up to."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from adjbai.core.arrays import Floats, Ints
from adjbai.core.bandit.instance import Instance
from adjbai.core.estimation.outcomes import outcomes_of
from adjbai.core.estimation.tally import NORMAL_QUANTILE, Estimate, Method, Tally, lower_tail

# With fewer effective trials, or a larger share in one trial, a few weights carry the estimate. Their spread
# then says nothing about its error.
_LEAST_EFFECTIVE_TRIALS = 100
_LARGEST_WEIGHT_SHARE = 0.05


class Moments(NamedTuple):
    """The sum of some trials' weights, and of their squares."""

    total: float = 0.0
    of_squares: float = 0.0

    def plus(self, other: "Moments", factor: float) -> "Moments":
        """Adds the weights of ``other``, each times ``factor``."""
        return Moments(self.total + other.total * factor, self.of_squares + other.of_squares * factor**2)


@dataclass(frozen=True)
class ImportanceTally(Tally):
    """``sums["error"]`` holds the weights of the trials that erred, once there is one.

    They are divided by the largest weight, exp(``log_largest``), so that they stay within floating point.
    """

    method: ClassVar[Method] = "importance"
    log_largest: float = 0.0
    sums: Mapping[str, Moments] = field(default_factory=dict)

    @classmethod
    def of(cls, instance: Instance, chosen: Ints, log_weights: Floats, **details: Any) -> Self:
        """The tally of weighted trials. The arguments are those of ``outcomes_of``."""
        chosen, log_weights = np.atleast_2d(chosen, log_weights)
        of_errors = np.logaddexp.reduce(np.where(instance.is_error[chosen], log_weights, -np.inf))
        rounds = np.broadcast_to(instance.sequence.budget, chosen.shape[1])  # a plan spends them all
        outcomes = outcomes_of(instance, chosen, log_weights, rounds=rounds, **details)
        return replace(cls.of_weights(of_errors), outcomes=outcomes)

    @classmethod
    def of_weights(cls, log_weights: Floats) -> Self:
        """A trial that made no error has the weight 0."""
        failures = int(np.count_nonzero(log_weights > -np.inf))
        if not failures:
            return cls(len(log_weights))
        largest = float(log_weights.max())
        weights = np.exp(log_weights - largest)
        sums = {"error": Moments(weights.sum(), (weights**2).sum())}
        return cls(len(weights), failures, log_largest=largest, sums=sums)

    def __add__(self, other: Self) -> Self:
        parts = [part for part in (self, other) if part.sums]
        if not parts:
            return super().__add__(other)
        largest, moments = max(part.log_largest for part in parts), Moments()
        for part in parts:
            moments = moments.plus(part.sums["error"], math.exp(part.log_largest - largest))
        return replace(super().__add__(other), log_largest=largest, sums={"error": moments})

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        return super().from_data(data | {"sums": {name: Moments(*one) for name, one in data["sums"].items()}})

    def estimate(self, among: int = 1) -> Estimate:
        return Estimate(*self._weighted_mean(lower_tail(among)), self.trials, self.failures, self.method)

    def _weighted_mean(self, tail: float) -> tuple[float, float, float]:
        total, of_squares = map(float, self.sums.get("error", Moments()))
        if not total:
            return -math.inf, -math.inf, 0.0
        centre = min(self.log_largest + math.log(total / self.trials), 0.0)
        effective_trials = total**2 / of_squares
        if effective_trials < _LEAST_EFFECTIVE_TRIALS or total * _LARGEST_WEIGHT_SHARE < 1:
            return centre, -math.inf, 0.0
        # The second term allows for an outcome too rare to have been drawn yet, as when all weights agree.
        variance = max(1 / effective_trials - 1 / self.trials, 0.0) + 1 / self.trials**2
        deviation = math.sqrt(variance)
        return centre, centre + float(ndtri(tail)) * deviation, min(centre + NORMAL_QUANTILE * deviation, 0.0)
