"""Other estimates of an error, which can show that annealing has missed a way to err.

A way to err may be very rare under large noise and still be the likeliest under the real noise. An early stop
after many agreeing looks is one, and a rare toss of the algorithm's own coin is another. All runs then miss
it, and agree with each other. The estimates here are unbiased. They are usually far too low, but by Markov's
inequality they are k times too high with a chance of at most 1/k.
"""

import math

import numpy as np

from adjbai.core.algorithms.base import Algorithm
from adjbai.core.arrays import Floats, Ints
from adjbai.core.simulation.bandit import Bandit
from adjbai.core.simulation.instance import Instance
from adjbai.core.simulation.plain import PlainSampler, recommendations

_TRIALS_AT_ONCE = 1024  # which bounds the memory
_SHIFTED_BATCHES = 4  # about 1% of the plays of a cell
_RIVALS = 8  # with more, each would get too few trials
_LARGEST_SHIFT = 2.5  # in gaps; at 2, the rival leads by as much as it really trails
_MOST_PLAIN_TRIALS = 1e6  # the default cap, so that annealing hides no error that plain sampling would show
_MOST_PLAIN_NANOSECONDS = 2e9  # about the time of a quick cell


class ShiftedBandit(Bandit):
    """Adds ``shifts`` (trial, arm) to the mean of the Gaussian noise, and keeps the likelihood ratios."""

    def __init__(self, instance: Instance, shifts: Floats, rng: np.random.Generator) -> None:
        super().__init__(instance, len(shifts), rng)
        self._shifts, self.log_weights = shifts, np.zeros(len(shifts))

    def _reward_sums(self, counts: Ints, arms: Ints, starts: Ints, block: int) -> Floats:
        deviation, shifts = self._instance.noise.noise, self._shifts[:, arms]
        noise = self._rng.normal(counts * shifts, deviation * np.sqrt(counts))
        self.log_weights += np.vecdot(shifts, counts * shifts / 2 - noise) / deviation**2
        return self._instance.shuffled_sums(self._rng, counts, arms, starts, block) + noise


def shifted_log_error(instance: Instance, algorithm: Algorithm, rng: np.random.Generator) -> float:
    """Importance sampling, in which θ moves towards a close rival. It needs Gaussian noise."""
    if not (instance.noise.gaussian and instance.noise.noise and instance.is_error.any()):
        return -math.inf
    points = instance.arm_set.coordinates
    differences = points[instance.is_error] - points[instance.ranking.best]
    # Each row is the shortest change of θ that makes one rival tie with the best arm.
    ties = differences * (instance.regrets[instance.is_error] / np.vecdot(differences, differences))[:, None]
    closest = ties[np.argsort(np.vecdot(ties, ties))[:_RIVALS]] @ points.T
    log_weights = []
    for _ in range(_SHIFTED_BATCHES):
        lengths = rng.uniform(0, _LARGEST_SHIFT, (_TRIALS_AT_ONCE, 1))
        bandit = ShiftedBandit(instance, lengths * rng.choice(closest, _TRIALS_AT_ONCE), rng)
        erred = instance.is_error[recommendations(algorithm, bandit, rng)]
        log_weights.append(np.where(erred, bandit.log_weights, -np.inf))
    return float(np.logaddexp.reduce(np.concatenate(log_weights))) - math.log(np.size(log_weights))


def plain_log_error(plain: PlainSampler, rng: np.random.Generator) -> float:
    trials = min(_MOST_PLAIN_TRIALS, _MOST_PLAIN_NANOSECONDS / plain.nanoseconds())
    batches = math.ceil(trials / _TRIALS_AT_ONCE)
    errors = sum(plain.run(_TRIALS_AT_ONCE, rng).failures for _ in range(batches))
    return math.log(errors / (batches * _TRIALS_AT_ONCE)) if errors else -math.inf
