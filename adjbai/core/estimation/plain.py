"""Plain Monte Carlo: play the algorithm and count its errors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from adjbai.core.algorithms.base import Algorithm, Pace, pace_of
from adjbai.core.algorithms.trial import play
from adjbai.core.arrays import Ints
from adjbai.core.bandit.fresh import FreshRewards
from adjbai.core.bandit.instance import Instance
from adjbai.core.bandit.recorders import PullCounter
from adjbai.core.estimation.beta import beta_quantile
from adjbai.core.estimation.outcomes import outcomes_of
from adjbai.core.estimation.rounds import stops_among, usual_rounds
from adjbai.core.estimation.tally import NORMAL_QUANTILE, Estimate, Method, Tally, lower_tail
from adjbai.core.estimation.weighted_sum import WeightedSum


@dataclass(frozen=True)
class PlainTally(Tally):
    method: ClassVar[Method] = "plain"

    @classmethod
    def of(cls, instance: Instance, chosen: Ints, **details: Any) -> Self:
        """The tally of unweighted trials. The arguments are those of ``outcomes_of``."""
        failures = int(np.count_nonzero(instance.is_error[chosen]))
        return cls(len(chosen), failures, outcomes_of(instance, chosen, **details))

    def estimate(self, among: int = 1) -> Estimate:
        """The interval is Clopper and Pearson's."""
        failures, successes = self.failures, self.trials - self.failures
        centre = low = -math.inf
        if failures:
            centre = math.log(failures / self.trials)
            low = math.log(beta_quantile(failures, successes + 1, lower_tail(among)))
        high = math.log(beta_quantile(failures + 1, successes, 0.975)) if successes else 0.0
        return Estimate(centre, low, high, self.trials, failures, self.method)

    @classmethod
    def total(cls, parts: Sequence[Self]) -> Self:
        """Gives the same as ``+``, but quickly, since plain batches can be very many."""
        names = dict.fromkeys(name for part in parts for name in part.outcomes)
        outcomes = {
            name: WeightedSum.of_unweighted([part.outcomes[name] for part in parts if name in part.outcomes])
            for name in names
        }
        return cls(sum(part.trials for part in parts), sum(part.failures for part in parts), outcomes)

    @classmethod
    def least_precision(cls, histories: Sequence[Sequence[Self]]) -> float:
        most_failures = max(sum(part.failures for part in history) for history in histories)
        least_successes = min(history[0].trials - history[0].failures for history in histories)
        return precision_floor(most_failures, least_successes, sum(part.trials for part in histories[0]))


def precision_floor(most_failures: int, least_successes: int, most_trials: int) -> float:
    """No plain tally within these limits is more precise, since its interval is wider than the normal one."""
    if least_successes < 100 or most_trials > 10**13:  # beyond that, SciPy's quantiles lose their digits
        return 0.0
    effective = max(most_failures, 1) * (1 + most_failures / least_successes)
    return 0.99 * NORMAL_QUANTILE / math.sqrt(effective)


class PlainSampler:
    method: Method = "plain"

    def __init__(self, instance: Instance, algorithm: Algorithm, shares: bool = False) -> None:
        self._instance, self._algorithm, self._shares = instance, algorithm, shares

    @property
    def numbers_per_trial(self) -> int:
        return max(self._algorithm.arms_played, len(self._instance.arm_set.graph.vertices))

    def nanoseconds(self) -> float:
        algorithm, share = self._algorithm, self._usual_share
        own = algorithm.nanoseconds() * (1 if pace_of(algorithm) is Pace.PHASES else share)
        return share * self._instance.nanoseconds(algorithm.arms_played) + own

    @cached_property
    def _usual_share(self) -> float:
        return usual_rounds(self._instance, self._algorithm) / self._instance.sequence.budget

    def run(self, trials: int, rng: np.random.Generator) -> PlainTally:
        instance, algorithm, counter = (
            self._instance,
            self._algorithm,
            PullCounter(len(self._instance.arm_set)),
        )
        chosen, rounds = play(algorithm, FreshRewards(instance, trials, rng), [counter] * self._shares)
        stops = stops_among(algorithm, rounds)
        return PlainTally.of(
            instance, chosen, shares=self._shares, pulls=counter.pulls, rounds=rounds, stops=stops
        )
