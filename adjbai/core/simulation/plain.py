"""Plain Monte Carlo: play the algorithm and count its errors."""

import numpy as np

from adjbai.core.algorithms.base import Algorithm
from adjbai.core.arrays import Ints
from adjbai.core.simulation.bandit import Bandit
from adjbai.core.simulation.instance import Instance
from adjbai.core.simulation.tally import Method, Tally


class PlainSampler:
    method: Method = "plain"

    def __init__(self, instance: Instance, algorithm: Algorithm) -> None:
        self._instance, self._algorithm = instance, algorithm

    @property
    def numbers_per_trial(self) -> int:
        return max(self._algorithm.arms_played, len(self._instance.arm_set.graph.vertices))

    def nanoseconds(self) -> float:
        return self._instance.nanoseconds(self._algorithm.arms_played) + self._algorithm.nanoseconds()

    def run(self, trials: int, rng: np.random.Generator) -> Tally:
        instance = self._instance
        chosen = recommendations(self._algorithm, Bandit(instance, trials, rng), rng)
        # A copy of the best arm is no error.
        wrong = instance.arm_set.graph.representative[chosen] != instance.ranking.best
        return Tally(trials, int(np.count_nonzero(wrong)))


def recommendations(algorithm: Algorithm, bandit: Bandit, rng: np.random.Generator) -> Ints:
    chosen, arms = np.asarray(algorithm.run(bandit, rng)), len(algorithm.arm_set)
    if (
        chosen.shape != (bandit.trials,)
        or chosen.dtype.kind not in "iu"
        or chosen.min() < 0
        or chosen.max() >= arms
    ):
        raise ValueError(f"the algorithm must return a row number from 0 to {arms - 1} for each trial")
    return chosen
