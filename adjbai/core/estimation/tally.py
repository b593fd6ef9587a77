"""What trials add up to, and the estimate and 95% interval that follow."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Literal, Self

from adjbai.core.arrays import Floats
from adjbai.core.estimation.outcomes import Outcomes
from adjbai.core.estimation.rounds import note_on_cap, summary_of_rounds
from adjbai.core.estimation.weighted_sum import WeightedSum

Method = Literal["plain", "importance", "annealing"]

NORMAL_QUANTILE = 1.959963984540054  # 97.5%
_BLIND_GROWTH = 8  # of the trials that are planned while there is no interval, which limits the waste
_ONCE_SHARED_FIELDS = {"log_largest", "sums", "runs"}  # stores of formats 1 and 2 hold these in every tally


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
    note: str = ""  # why annealing gives no interval, why "auto" could not anneal, or that T cut trials short
    regret: float = math.nan  # the mean simple regret: how far the recommended arm's mean is below the best
    regret_low: float = math.nan
    regret_high: float = math.nan
    rounds: float = math.nan  # the mean number of rounds that a trial used
    rounds_low: float = math.nan
    rounds_high: float = math.nan
    rounds_median: float = math.nan
    stopped: float = math.nan  # the share of the trials that stopped before the cap T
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


@dataclass(frozen=True)
class Tally(ABC):
    """The record of some trials. Tallies add up, so batches can run anywhere.

    Each estimator has a subclass, which says how its batches are sized and merged, what interval they give,
    and when they are enough. The fields are stored as they are, so renaming one needs a migration.
    """

    method: ClassVar[Method]
    trials: int = 0
    failures: int = 0
    outcomes: Outcomes = field(default_factory=dict)

    @abstractmethod
    def estimate(self, among: int = 1) -> Estimate:
        """``among`` is the number of estimates of which ``worst`` will take the largest."""

    def regret(self, among: int = 1) -> tuple[float, ...] | None:
        """The mean simple regret and the ends of its interval, if the trials show it."""
        return self.outcomes["regret"].mean(lower_tail(among)) if "regret" in self.outcomes else None

    def __add__(self, other: Self) -> Self:
        outcomes = dict(self.outcomes)
        for name, one in other.outcomes.items():
            outcomes[name] = outcomes[name].plus(one) if name in outcomes else one
        trials, failures = self.trials + other.trials, self.failures + other.failures
        return replace(self, trials=trials, failures=failures, outcomes=outcomes)

    @classmethod
    def total(cls, parts: Sequence[Self]) -> Self:
        return sum(parts[1:], parts[0])

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        """The tally whose ``vars`` were saved as JSON."""
        of_others = _ONCE_SHARED_FIELDS - {one.name for one in fields(cls)}
        state = {name: value for name, value in data.items() if name not in of_others}
        state["outcomes"] = {name: WeightedSum(*one) for name, one in data.get("outcomes", {}).items()}
        return cls(**state)  # an unknown field raises TypeError

    @property
    def contends(self) -> bool:
        """Whether its sequence may be the worst. An estimator may skip those that plainly are not."""
        return True

    @property
    def least_trials(self) -> float:
        """The trials in all that it needs for another chance of an interval. They may be infinitely many."""
        return 0

    def stopping_precision(self, found: Estimate) -> float:
        """What the target's precision is compared with, if this is the tally of the worst sequence."""
        return found.precision

    @classmethod
    def least_precision(cls, histories: Sequence[Sequence[Self]]) -> float:
        """A bound that the precision stays above while each sequence's tallies are added up in order."""
        return 0.0

    @classmethod
    def batch_size(cls, number: int, first: int, largest: int) -> int:
        """Sizes double every second batch, so a cheap cell runs only about 50% more trials than it needs."""
        return min(largest, first << min(number // 2, 32))

    @classmethod
    def trials_wanted(cls, batches: int, trials: int, shortfall: float) -> int:
        """A guess at all the trials needed, if those so far give ``shortfall`` times the wanted precision."""
        return _BLIND_GROWTH * trials if math.isinf(shortfall) else math.ceil(trials * shortfall**2)


def lower_tail(among: int) -> float:
    """The chance that each of so many intervals may begin too high, if the largest is to be taken.

    If their probabilities are equal, each lower end has its own chance to lie too high, while the upper ends
    hardly ever all lie too low. So the lower ends share the whole 5%.
    """
    return min(0.025, 0.05 / among)


def with_outcomes(estimate: Estimate, tallies: tuple[Tally, ...], worst_tally: Tally) -> Estimate:
    """Adds the largest regret among the sequences, and the shares and rounds under that of most errors."""
    found: dict[str, Any] = {
        name: worst_tally.outcomes[name].shares()
        for name in ("recommended", "allocation")
        if name in worst_tally.outcomes
    }
    means = [mean for tally in tallies if (mean := tally.regret(len(tallies)))]
    if len(means) == len(tallies):
        found |= zip(("regret", "regret_low", "regret_high"), map(max, zip(*means, strict=True)), strict=True)
    found |= summary_of_rounds(worst_tally.outcomes)
    notes = estimate.note, note_on_cap(worst_tally.outcomes, found.get("stopped", 1))
    return replace(estimate, note="; ".join(filter(None, notes)), **found)


def worst(estimates: list[Estimate]) -> Estimate:
    """The largest of several probabilities. Each end of its interval is the largest such end."""
    top = max(estimates, key=lambda estimate: estimate.log_error)
    low = max(estimate.log_error_low for estimate in estimates)
    high = max(estimate.log_error_high for estimate in estimates)
    note = max(estimate.note for estimate in estimates)
    return Estimate(top.log_error, low, high, top.trials, top.failures, top.method, note)
