"""What trials add up to, and the estimate and 95% interval that follow."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from adjbai.core.arrays import Floats
from adjbai.core.estimation.runs import Run, pool, pool_regret
from adjbai.core.estimation.weighted_sum import WeightedSum
from adjbai.core.quantiles import beta_quantile

Method = Literal["plain", "importance", "annealing"]

NORMAL_QUANTILE = 1.959963984540054  # 97.5%
_LEAST_EFFECTIVE_TRIALS = 100
_LARGEST_WEIGHT_SHARE = 0.05


@dataclass(frozen=True)
class Estimate:
    """An error probability in natural logarithms, with its 95% interval, and what else the trials show.

    >>> import adjbai
    >>> found = adjbai.error_probability([[1, 0], [0, 1]], [0.2, 0], T=100_000)
    >>> round(found.log_error), found.log_error_low < found.log_error_high, found.precision < 0.05
    (-504, True, True)
    """

    log_error: float
    log_error_low: float
    log_error_high: float
    trials: int
    failures: int
    method: Method
    note: str = ""  # why annealing gives no interval, or why "auto" could not anneal
    regret: float = math.nan  # the mean simple regret: how far the recommended arm's mean is below the best
    regret_low: float = math.nan
    regret_high: float = math.nan
    recommended: Floats | None = field(default=None, compare=False, repr=False)  # each arm's share of trials
    allocation: Floats | None = field(default=None, compare=False, repr=False)  # each arm's share of pulls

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


class Moments(NamedTuple):
    """The sum of some trials' weights, and of their squares."""

    total: float = 0.0
    of_squares: float = 0.0

    def plus(self, other: "Moments", factor: float) -> "Moments":
        """Adds the weights of ``other``, each times ``factor``."""
        return Moments(self.total + other.total * factor, self.of_squares + other.of_squares * factor**2)


@dataclass(frozen=True)
class Tally:
    """The outcome record of some trials. Tallies add up, so batches can run anywhere.

    ``sums`` holds the outcome "error", times its trial's importance weight. The weights are divided by the
    largest one, exp(``log_largest``), so that the sums stay within floating point. Plain sampling has no
    weights, so its count of failures says all there is about the outcome "error".

    ``outcomes`` holds "regret", and on request "recommended" and "allocation". Each has a scale of its own,
    because an error beyond ε can be far rarer than a small regret.

    Annealing's trials are not independent, so its estimate comes from its ``runs`` alone.
    """

    trials: int = 0
    failures: int = 0
    log_largest: float = 0.0
    sums: Mapping[str, Moments] = field(default_factory=dict)
    outcomes: Mapping[str, WeightedSum] = field(default_factory=dict)
    runs: tuple[Run, ...] = ()

    @classmethod
    def of_weights(cls, log_weights: Floats) -> Self:
        """A trial that made no error has the weight 0."""
        failures = int(np.count_nonzero(log_weights > -np.inf))
        if not failures:
            return cls(len(log_weights))
        largest = float(log_weights.max())
        weights = np.exp(log_weights - largest)
        return cls(len(weights), failures, largest, {"error": Moments(weights.sum(), (weights**2).sum())})

    @classmethod
    def of_plain(cls, parts: Sequence["Tally"]) -> Self:
        """The sum of many tallies from plain sampling, as ``+`` would give it."""
        names = dict.fromkeys(name for part in parts for name in part.outcomes)
        outcomes = {
            name: WeightedSum.of_unweighted([part.outcomes[name] for part in parts if name in part.outcomes])
            for name in names
        }
        return cls(
            sum(part.trials for part in parts), sum(part.failures for part in parts), outcomes=outcomes
        )

    def __add__(self, other: "Tally") -> "Tally":
        parts = [part for part in (self, other) if part.sums]
        largest = max((part.log_largest for part in parts), default=0.0)
        sums: dict[str, Moments] = {}
        for part in parts:
            factor = math.exp(part.log_largest - largest)
            for name, moments in part.sums.items():
                sums[name] = sums.get(name, Moments()).plus(moments, factor)
        outcomes = dict(self.outcomes)
        for name, one in other.outcomes.items():
            outcomes[name] = outcomes[name].plus(one) if name in outcomes else one
        counts = self.trials + other.trials, self.failures + other.failures
        return Tally(*counts, largest, sums, outcomes, self.runs + other.runs)

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        """The tally whose ``vars`` were saved as JSON."""
        sums = {name: Moments(*one) for name, one in data["sums"].items()}
        outcomes = {name: WeightedSum(*one) for name, one in data.get("outcomes", {}).items()}
        runs = tuple(Run(*one) for one in data.get("runs", ()))
        state: dict[str, Any] = data | {"sums": sums, "outcomes": outcomes, "runs": runs}
        return cls(**state)  # an unknown or missing field raises TypeError

    def estimate(self, method: Method, among: int = 1) -> Estimate:
        """``among`` is the number of estimates of which ``worst`` will take the largest.

        If their probabilities are equal, each lower end has its own chance to lie too high, while the upper
        ends hardly ever all lie too low. So the lower ends share the whole 5%.
        """
        lower_tail = _lower_tail(among)
        if method == "annealing":
            pooled = pool(self.runs)
            centre, low, high = (min(one, 0.0) for one in pooled.interval(lower_tail))
            if pooled.doubt:
                plain = Tally(self.trials, sum(run.plain_errors for run in self.runs))
                high = max(centre, plain.estimate("plain").log_error_high)
            return Estimate(centre, low, high, self.trials, self.failures, method, pooled.doubt)
        logs = self._clopper_pearson(lower_tail) if method == "plain" else self._weighted_mean(lower_tail)
        return Estimate(*logs, self.trials, self.failures, method)

    def regret(self, lower_tail: float) -> tuple[float, ...] | None:
        """The mean simple regret and the ends of its interval, if the trials show it."""
        if "regret" in self.outcomes:
            return self.outcomes["regret"].mean(lower_tail)
        return tuple(map(math.exp, pool_regret(self.runs).interval(lower_tail))) if self.runs else None

    def _clopper_pearson(self, lower_tail: float) -> tuple[float, float, float]:
        failures, successes = self.failures, self.trials - self.failures
        high = math.log(beta_quantile(failures + 1, successes, 0.975)) if successes else 0.0
        if not failures:
            return -math.inf, -math.inf, high
        low = math.log(beta_quantile(failures, successes + 1, lower_tail))
        return math.log(failures / self.trials), low, high

    def _weighted_mean(self, lower_tail: float) -> tuple[float, float, float]:
        total, of_squares = map(float, self.sums.get("error", Moments()))
        if not total:
            return -math.inf, -math.inf, 0.0
        centre = self.log_largest + math.log(total / self.trials)
        effective_trials = total**2 / of_squares
        if effective_trials < _LEAST_EFFECTIVE_TRIALS or total * _LARGEST_WEIGHT_SHARE < 1:
            # A few weights carry the estimate, so their spread says nothing about its error.
            return min(centre, 0.0), -math.inf, 0.0
        # The second term allows for an outcome too rare to have been drawn yet, as when all weights agree.
        variance = max(1 / effective_trials - 1 / self.trials, 0.0) + 1 / self.trials**2
        margin = NORMAL_QUANTILE * math.sqrt(variance)
        low = min(centre, 0.0) + float(ndtri(lower_tail)) * math.sqrt(variance)
        return min(centre, 0.0), low, min(centre + margin, 0.0)


def _lower_tail(among: int) -> float:
    return min(0.025, 0.05 / among)


def with_outcomes(estimate: Estimate, tallies: tuple[Tally, ...], worst_tally: Tally) -> Estimate:
    """Adds the largest regret among the sequences, and the shares under the one of most errors."""
    found: dict[str, Any] = {
        name: worst_tally.outcomes[name].shares()
        for name in ("recommended", "allocation")
        if name in worst_tally.outcomes
    }
    means = [mean for tally in tallies if (mean := tally.regret(_lower_tail(len(tallies))))]
    if len(means) == len(tallies):
        found |= zip(("regret", "regret_low", "regret_high"), map(max, zip(*means, strict=True)), strict=True)
    return replace(estimate, **found)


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
    note = max(estimate.note for estimate in estimates)
    return Estimate(top.log_error, low, high, top.trials, top.failures, top.method, note)
