"""What runs of annealing add up to."""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from adjbai.core.estimation.annealing.runs import (
    LOG_SHARE,
    Run,
    least_trials,
    planned_runs,
    pool,
    pool_regret,
    run_size,
)
from adjbai.core.estimation.plain import PlainTally
from adjbai.core.estimation.tally import Estimate, Method, Tally, lower_tail


@dataclass(frozen=True)
class AnnealingTally(Tally):
    """A batch is one run. Its trials are not independent, so the estimate comes from the ``runs`` alone."""

    method: ClassVar[Method] = "annealing"
    runs: tuple[Run, ...] = ()
    pilot: float | None = None  # its ln P, which is the same for all batches

    def __add__(self, other: Self) -> Self:
        return replace(super().__add__(other), runs=self.runs + other.runs, pilot=other.pilot)

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        # Runs in stores of format 2 have one more field, which only widened their interval.
        runs = tuple(Run(*one[: len(Run._fields)]) for one in data["runs"])
        return super().from_data(data | {"runs": runs})

    def estimate(self, among: int = 1) -> Estimate:
        pooled = pool(self.runs, self.pilot)
        centre, low, high = (min(one, 0.0) for one in pooled.interval(lower_tail(among)))
        if pooled.doubt:
            plain = PlainTally(self.trials, sum(run.plain_errors for run in self.runs))
            high = max(centre, plain.estimate().log_error_high)
        return Estimate(centre, low, high, self.trials, self.failures, self.method, pooled.doubt)

    def regret(self, among: int = 1) -> tuple[float, ...] | None:
        if "regret" in self.outcomes or not self.runs:
            return super().regret(among)
        return tuple(map(math.exp, pool_regret(self.runs, self.pilot).interval(lower_tail(among))))

    @property
    def contends(self) -> bool:
        return bool(self.runs)

    @property
    def least_trials(self) -> float:
        return least_trials(self.runs, self.pilot)

    def stopping_precision(self, found: Estimate) -> float:
        """A precise logarithm will do in place of a precise probability."""
        if not -math.inf < found.log_error < 0:
            return found.precision
        of_logarithm = (found.log_error_high - found.log_error_low) / 2 / -found.log_error
        return min(found.precision, of_logarithm / LOG_SHARE)

    @classmethod
    def batch_size(cls, number: int, first: int, largest: int) -> int:
        return run_size(number)

    @classmethod
    def trials_wanted(cls, batches: int, trials: int, shortfall: float) -> int:
        return sum(map(run_size, range(planned_runs(batches))))
