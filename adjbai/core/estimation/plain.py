"""Plain Monte Carlo: play the algorithm and count its errors."""

import numpy as np

from adjbai.core.algorithms.base import Algorithm
from adjbai.core.arrays import Ints
from adjbai.core.bandit.bandit import Bandit, CountingBandit
from adjbai.core.bandit.instance import Instance
from adjbai.core.estimation.outcomes import tally_of
from adjbai.core.estimation.tally import Method, Tally


class PlainSampler:
    method: Method = "plain"

    def __init__(self, instance: Instance, algorithm: Algorithm, shares: bool = False) -> None:
        self._instance, self._algorithm, self._shares = instance, algorithm, shares

    @property
    def numbers_per_trial(self) -> int:
        return max(self._algorithm.arms_played, len(self._instance.arm_set.graph.vertices))

    def nanoseconds(self) -> float:
        return self._instance.nanoseconds(self._algorithm.arms_played) + self._algorithm.nanoseconds()

    def run(self, trials: int, rng: np.random.Generator) -> Tally:
        instance = self._instance
        if not self._shares:
            return tally_of(instance, recommendations(self._algorithm, Bandit(instance, trials, rng), rng))
        bandit = CountingBandit(instance, trials, rng)
        chosen = recommendations(self._algorithm, bandit, rng)
        return tally_of(instance, chosen, shares=True, pulls=bandit.pulls)


def recommendations(algorithm: Algorithm, bandit: Bandit, rng: np.random.Generator) -> Ints:
    chosen, arms = np.asarray(algorithm.run(bandit, rng)), len(algorithm.arm_set)
    if (
        chosen.shape != (bandit.trials,)
        or chosen.dtype.kind not in "iu"
        or chosen.min() < 0
        or chosen.max() >= arms
    ):
        raise ValueError(f"the algorithm must return a row number from 0 to {arms - 1} for each trial")
    return chosen.astype(np.int64, copy=False)
