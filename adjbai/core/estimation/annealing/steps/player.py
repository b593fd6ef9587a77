"""Trials of a step algorithm that are played from given tapes."""

import math

import numpy as np
from numpy.typing import NDArray

from adjbai.core.algorithms.steps.interface import Stepwise
from adjbai.core.arrays import Floats, Ints
from adjbai.core.bandit.bandit import Bandit
from adjbai.core.bandit.instance import Instance
from adjbai.core.errors import InfeasibleError
from adjbai.core.estimation.annealing.particles import Particles, Player
from adjbai.core.estimation.annealing.steps.generators import OpenGenerator
from adjbai.core.estimation.annealing.steps.scatter import Scatter
from adjbai.core.estimation.annealing.steps.streams import FROM_STREAMS, Coins, Streams

_EARLY_GROWTH = 3.0  # times the coarseness; it limits a stretch as a share of the pulls before it
# In a stretch of 0/1 or ± rewards. A larger scale would not make a single unlucky toss more likely than ½.
_FEWEST_TOSSES = 6
# A run's time grows with the square of the numbers that a trial reads. This is about 60 arms.
_MOST_READ = 1024


class StepPlayer(Player):
    """A tape has a number for each arm, stretch and cut, in that order.

    A stretch that begins at an arm's pull n has at most ``coarseness`` × √(n·T/K) pulls.
    """

    # Where two ways to err were about equally likely, runs lost much of one, and were low by up to 0.6.
    allowance = math.log(2)

    def __init__(self, instance: Instance, algorithm: Stepwise, coarseness: float) -> None:
        super().__init__(instance, algorithm)
        self._runner, self.scatter = algorithm._runner, Scatter.of(instance)
        shortest = _FEWEST_TOSSES if instance.noise.discrete else 1
        self.lengths = _stretches(algorithm.budget, len(instance.arm_set), coarseness, shortest)
        self.shape = len(instance.arm_set), len(self.lengths), self.scatter.cuts.shape[1] - 1
        # The stretches beyond an even share of the budget add little work, since few arms reach them.
        even_share = self.lengths.cumsum() <= algorithm.budget / len(instance.arm_set)
        if self.scatter.widths.sum() * even_share.sum() > _MOST_READ:
            raise InfeasibleError(
                f"a trial has too many arms for annealing, which follows at most {_MOST_READ:,} sums of a "
                "step algorithm's rewards"
            )

    def play(self, normals: Floats, scale: float, rng: np.random.Generator) -> Particles:
        missing = math.prod(self.shape) - normals.shape[1]
        normals = np.c_[normals, rng.standard_normal((len(normals), missing))]
        return self.play_given(normals, scale, rng, self.new_seeds(len(normals), rng))

    def fully_weighted(self, errors: Particles, scale: float, rng: np.random.Generator) -> Particles:
        """Single rounds pool no tosses, so the weights are complete already."""
        return errors

    def new_seeds(self, trials: int, rng: np.random.Generator) -> NDArray[np.uint64]:
        return rng.integers(2**64, size=(trials, *self.shape[:2]), dtype=np.uint64)

    def play_given(
        self,
        normals: Floats,
        scale: float,
        rng: np.random.Generator,
        seeds: NDArray[np.uint64],
        coins: Coins | None = None,
    ) -> Particles:
        """The tapes and ``seeds`` fix each arm's noise. The algorithm's own numbers come from ``rng``."""
        if self._runner.awaits_comparison:  # Only a plain trial compares a compiled plug-in with its Python.
            self.algorithm.run(Bandit(self.instance, 1, fixed := np.random.default_rng(0)), fixed)
        trials, arms, own = len(normals), self.shape[0], OpenGenerator.seeded_by(rng)
        streams = Streams(
            scatter=self.scatter,
            lengths=self.lengths,
            normals=np.multiply(normals, scale, order="C").reshape(trials, *self.shape),
            used=np.zeros((trials, *self.shape), bool),
            log_weights=np.zeros(trials),
            seeds=seeds,
            coins=coins or Coins(np.full(trials, -1), np.zeros(trials)),
            own_words=own.words,
            generator=OpenGenerator.seeded_by(rng),
            draws=np.empty((arms, self.lengths.max())),
            left=np.zeros(arms, np.int64),
            begun=np.zeros(arms, np.int64),
        )
        rounds = self.instance.single_rounds(trials)
        try:
            with np.errstate(all="ignore"):
                chosen = self._runner.recommendations(rounds, FROM_STREAMS, streams, own.rng)
        except (ArithmeticError, AssertionError, LookupError, ValueError) as error:
            raise InfeasibleError(
                f'the algorithm fails on the extreme rewards of annealing ({error!r}); use method "plain"'
            ) from error
        used = streams.used.reshape(normals.shape)
        return Particles(normals, used, self.instance.is_error[chosen], streams.log_weights, chosen)


def _stretches(budget: int, arms: int, coarseness: float, shortest: int) -> Ints:
    """Short stretches come first, since an algorithm may give an arm up after a few unlucky pulls."""
    lengths, pulls = [], 0
    while pulls < budget:
        longest = coarseness * min(_EARLY_GROWTH * pulls, math.sqrt(pulls * budget / arms))
        lengths.append(min(max(int(longest), shortest), budget - pulls))
        pulls += lengths[-1]
    return np.array(lengths)
