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
from adjbai.core.bandit.bandit import Bandit
from adjbai.core.bandit.instance import Instance
from adjbai.core.design.variance import squared_norms
from adjbai.core.estimation.importance.tilted_luck import toss
from adjbai.core.estimation.plain import PlainSampler, recommendations

_TRIALS_AT_ONCE = 1024  # which bounds the memory
_SHIFTED_BATCHES = 4  # about 1% of the plays of a cell
_RIVALS = 8  # with more, each would get too few trials
# In gaps. At 2, the rival leads by as much as it really trails. Short looks need more to agree on the rival.
_SHIFTS = np.geomspace(0.5, 8, _TRIALS_AT_ONCE)
_MOST_PLAIN_TRIALS = 1e6  # the default cap, so that annealing hides no error that plain sampling would show
_MOST_PLAIN_NANOSECONDS = 2e9  # about the time of a quick cell


class ShiftedBandit(Bandit):
    """Moves the mean rewards by about ``shifts`` (trial, arm), and keeps the likelihood ratios."""

    def __init__(self, instance: Instance, shifts: Floats, rng: np.random.Generator) -> None:
        super().__init__(instance, len(shifts), rng)
        self._shifts, self.log_weights = shifts, np.zeros(len(shifts))

    def _reward_sums(self, counts: Ints, arms: Ints, starts: Ints, block: int) -> Floats:
        noise, shifts = self._instance.noise, self._shifts[:, arms]
        if noise.bernoulli:
            return self._heads(counts, arms) - noise.baseline * counts
        sums = self._instance.shuffled_sums(self._rng, counts, arms, starts, block)
        if noise.discrete:
            return sums + noise.noise * (2 * self._heads(counts, arms) - counts)
        scatter = self._rng.normal(counts * shifts, noise.noise * np.sqrt(counts))
        self.log_weights += np.vecdot(shifts, counts * shifts / 2 - scatter) / noise.noise**2
        return sums + scatter

    def _heads(self, counts: Ints, arms: Ints) -> Floats:
        """The tilted tosses of 0/1 and ± rewards."""
        instance = self._instance
        means = instance.base + instance.loadings @ instance.sequence.profile[0]
        chances, jumps = instance.law.chances(means[arms]), instance.law.jumps[arms]
        variance = np.mean(jumps**2 * chances * (1 - chances))
        heads, log_ratios = toss(
            self._rng, counts, chances, self._shifts[:, arms] * jumps / (variance or 1.0)
        )
        self.log_weights += log_ratios.sum(axis=1)
        return heads.astype(float)


def shifted_log_error(instance: Instance, algorithm: Algorithm, rng: np.random.Generator) -> float:
    """Importance sampling, in which θ moves towards a close rival. It is −inf where it does not apply."""
    applies = len(instance.sequence.lengths) == 1 if instance.noise.bernoulli else instance.noise.noise > 0
    if not (applies and instance.is_error.any()):
        return -math.inf
    points = instance.arm_set.coordinates
    differences = points[instance.is_error] - points[instance.ranking.best]
    # Each row is the shortest change of θ that makes one rival tie with the best arm.
    ties = differences * (instance.regrets[instance.is_error] / squared_norms(differences))[:, None]
    closest = ties[np.argsort(squared_norms(ties))[:_RIVALS]] @ points.T
    log_weights = []
    for _ in range(_SHIFTED_BATCHES):
        bandit = ShiftedBandit(instance, _SHIFTS[:, None] * rng.choice(closest, _TRIALS_AT_ONCE), rng)
        erred = instance.is_error[recommendations(algorithm, bandit, rng)]
        log_weights.append(np.where(erred, bandit.log_weights, -np.inf))
    return float(np.logaddexp.reduce(np.concatenate(log_weights))) - math.log(np.size(log_weights))


def plain_log_error(plain: PlainSampler, rng: np.random.Generator) -> float:
    trials = min(_MOST_PLAIN_TRIALS, _MOST_PLAIN_NANOSECONDS / plain.nanoseconds())
    batches = math.ceil(trials / _TRIALS_AT_ONCE)
    errors = sum(plain.run(_TRIALS_AT_ONCE, rng).failures for _ in range(batches))
    return math.log(errors / (batches * _TRIALS_AT_ONCE)) if errors else -math.inf
