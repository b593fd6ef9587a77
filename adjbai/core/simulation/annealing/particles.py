"""Trials that are played from given tapes."""

from typing import NamedTuple

import numpy as np

from adjbai.core.algorithms.base import Algorithm
from adjbai.core.arrays import Bools, Floats, Ints
from adjbai.core.simulation.annealing.binning import Binning
from adjbai.core.simulation.annealing.taped_bandit import TapedBandit
from adjbai.core.simulation.instance import Instance
from adjbai.core.simulation.plain import recommendations


class Particles(NamedTuple):
    """Some trials, one in each row."""

    normals: Floats  # the tapes, divided by the scale of the noise
    used: Bools  # which numbers of its tape the trial read
    erred: Bools
    log_corrections: Floats  # the weights that make the discrete draws exact
    recommended: Ints

    def rows(self, index: Ints) -> "Particles":
        return Particles(*(field[index] for field in self))


class Player:
    """Plays one algorithm on one instance, with tapes whose standard deviation is ``scale``."""

    def __init__(self, instance: Instance, algorithm: Algorithm) -> None:
        self.instance, self._algorithm, self._binning = instance, algorithm, Binning(instance)

    def play(self, normals: Floats, scale: float, rng: np.random.Generator) -> Particles:
        bandit = TapedBandit(self._binning, normals * scale, scale, rng)
        chosen = recommendations(self._algorithm, bandit, rng)
        erred = self.instance.is_error[chosen]
        return Particles(bandit.normals / scale, bandit.used, erred, bandit.log_weights, chosen)

    def play_new(self, trials: int, scale: float, rng: np.random.Generator) -> Particles:
        return self.play(np.empty((trials, 0)), scale, rng)
