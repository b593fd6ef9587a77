"""Trials that are played from given tapes."""

from typing import NamedTuple

import numpy as np

from adjbai.core.algorithms.base import Algorithm
from adjbai.core.arrays import Bools, Floats, Ints
from adjbai.core.bandit.instance import Instance
from adjbai.core.estimation.annealing.binning import Binning
from adjbai.core.estimation.annealing.taped_bandit import TapedBandit
from adjbai.core.estimation.plain import recommendations

_TRIALS_AT_ONCE = 1024  # which bounds the memory
_MOST_REPLAYS = 64  # a tape that errs in half of its plays then always errs again


class Particles(NamedTuple):
    """Some trials, one in each row."""

    normals: Floats  # the tapes, divided by the scale of the noise
    used: Bools  # which numbers of its tape the trial read
    erred: Bools
    log_corrections: Floats  # the weights that make the discrete draws exact
    recommended: Ints

    def rows(self, index: Ints) -> "Particles":
        return Particles._make(field[index] for field in self)

    def lengthened(self, length: int, rng: np.random.Generator) -> "Particles":
        """The same trials, with unread numbers added if their tapes are shorter than this."""
        if (missing := length - self.normals.shape[1]) <= 0:
            return self
        normals = np.c_[self.normals, rng.standard_normal((len(self.normals), missing))]
        return self._replace(normals=normals, used=np.pad(self.used, ((0, 0), (0, missing))))


class Player:
    """Plays one algorithm on one instance, with tapes whose standard deviation is ``scale``."""

    allowance = 0.0  # by which ln P may be low in all runs alike

    def __init__(self, instance: Instance, algorithm: Algorithm) -> None:
        self.instance, self.algorithm, self._binning = instance, algorithm, Binning(instance)

    def play(self, normals: Floats, scale: float, rng: np.random.Generator) -> Particles:
        return self._play(normals, scale, rng, weighs_pooling=False)

    def fully_weighted(self, errors: Particles, scale: float, rng: np.random.Generator) -> Particles:
        """The same erring tapes, with the weights of pooled tosses among their ``log_corrections``.

        Each tape is played with those weights until it errs again. That draws the algorithm's own random
        numbers from their law given an error. A tape that never errs again takes the others' mean weight.
        """
        if not self._binning.pools_tosses:
            return errors
        waiting = np.ones(len(errors.erred), bool)
        log_weights, recommended = errors.log_corrections.copy(), errors.recommended.copy()
        for _ in range(_MOST_REPLAYS):
            played = self._play(errors.normals[waiting], scale, rng, weighs_pooling=True)
            rows = np.flatnonzero(waiting)[played.erred]
            log_weights[rows] = played.log_corrections[played.erred]
            recommended[rows] = played.recommended[played.erred]
            waiting[rows] = False
            if not waiting.any():
                break
        if not waiting.all():
            log_weights[waiting] = np.logaddexp.reduce(log_weights[~waiting]) - np.log(np.sum(~waiting))
        return errors._replace(log_corrections=log_weights, recommended=recommended)

    def _play(
        self, normals: Floats, scale: float, rng: np.random.Generator, weighs_pooling: bool
    ) -> Particles:
        bandit = TapedBandit(self._binning, normals * scale, scale, rng, weighs_pooling)
        chosen = recommendations(self.algorithm, bandit, rng)
        erred = self.instance.is_error[chosen]
        return Particles(bandit.normals / scale, bandit.used, erred, bandit.log_weights, chosen)

    def errors_among(self, trials: int, scale: float, rng: np.random.Generator) -> Particles:
        """Plays so many independent trials, and returns those that err."""
        batches = []
        for start in range(0, trials, _TRIALS_AT_ONCE):
            played = self.play(np.empty((min(trials - start, _TRIALS_AT_ONCE), 0)), scale, rng)
            batches.append(played.rows(np.flatnonzero(played.erred)))
        length = max(batch.normals.shape[1] for batch in batches)
        fields = zip(*(batch.lengthened(length, rng) for batch in batches), strict=True)
        return Particles(*map(np.concatenate, fields))
