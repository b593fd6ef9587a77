"""Weighted trials that all err, and the steps of sequential Monte Carlo on them."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from adjbai.core.arrays import Floats, Ints
from adjbai.core.bandit.tape.tapes import Tapes
from adjbai.core.estimation.annealing.moves import Guides, Move, propose
from adjbai.core.estimation.annealing.particles import Particles, ScaledPlayer, reseeded

_NOTHING = -1e300  # stands for the logarithm of 0, where a difference of two must be defined
_LEAST_EFFECTIVE_SHARE = 0.7  # of the particles; below it, they are resampled


class Errors(NamedTuple):
    """Erring trials of the true instance, whose weights add up to an estimate of P."""

    particles: Particles
    log_weights: Floats
    variance: float  # of that estimate's logarithm

    @property
    def log_error(self) -> float:
        return float(np.logaddexp.reduce(self.log_weights))

    def weighted(self, log_factors: Floats) -> "Errors":
        """Uneven factors leave fewer particles that count, which adds to the variance."""
        weighted = self._replace(log_weights=self.log_weights + log_factors)
        added = _sum_of_squared_shares(weighted.log_weights) - _sum_of_squared_shares(self.log_weights)
        return weighted._replace(variance=self.variance + max(added, 0.0))

    @classmethod
    def joined(cls, parts: "list[Errors]") -> "Errors":
        """The sum of independent estimates."""
        logs = np.array([part.log_error for part in parts])
        variance = softmax(logs.clip(min=_NOTHING)) ** 2 @ [part.variance for part in parts]
        particles = Particles.joined([part.particles for part in parts])
        return cls(particles, np.concatenate([part.log_weights for part in parts]), float(variance))


def _sum_of_squared_shares(log_weights: Floats) -> float:
    return float((softmax(log_weights.clip(min=_NOTHING)) ** 2).sum())


class Candidates(NamedTuple):
    """Tapes that will replace these rows of a population if they err."""

    population: "Population"
    rows: Ints
    tapes: Tapes


def accept_errors(*proposed: Candidates) -> float:
    """Returns the share of the particles that moved. The populations have one player and one scale.

    They are played as one batch, since a batch costs about as much as a hundred more trials.
    """
    populations, rows, tapes = zip(*proposed, strict=True)
    ends = np.cumsum([len(one) for one in rows])
    if not ends[-1]:
        return 0.0
    joined = Tapes(*map(np.concatenate, zip(*tapes, strict=True)))
    played = populations[0].player.play(joined, populations[0].scale)
    for population, own, end in zip(populations, rows, ends, strict=True):
        population.particles.replace_with_errors(own, played.rows(slice(end - len(own), end)))
    return np.count_nonzero(played.erred) / sum(one.size for one in populations)


class Population:
    """The weights add up to an unbiased estimate of the chance of an error at the current ``scale``.

    It begins with the ``errors`` among so many independent ``trials``. There must be at least one.
    """

    def __init__(
        self,
        player: ScaledPlayer,
        errors: Particles,
        trials: int,
        scale: float,
        size: int,
        rng: np.random.Generator,
    ) -> None:
        self.player, self._rng, self.size, self.scale = player, rng, size, scale
        self.particles = errors
        # The count of errors is binomial. Even if every trial erred, the next one might not have.
        self.variance = max(1 - len(errors.erred) / trials, 1 / trials) / len(errors.erred)
        self.log_weights = np.full(len(errors.erred), -np.log(trials))
        self._families = np.arange(len(errors.erred))
        self._resample()
        self._families = np.arange(size)

    @property
    def log_error(self) -> float:
        return float(np.logaddexp.reduce(self.log_weights))

    def cool(self, scale: float) -> None:
        """Lowers the scale. The rewards stay as they are, and the weights take the change in their density.

        Numbers that a trial never read say nothing about it. They get no weight, and are drawn anew.
        """
        normals, used = self.particles.normals, self.particles.used
        ratio, self.scale = self.scale / scale, scale
        squares = np.vecdot(normals * used, normals)
        normals *= ratio
        self.reweigh(used.sum(axis=1) * np.log(ratio) - squares * (ratio**2 - 1) / 2)
        self.particles.redraw_unread(self._rng)

    def reweigh(self, log_factors: Floats) -> None:
        self.log_weights += log_factors
        if 1 / _sum_of_squared_shares(self.log_weights) < _LEAST_EFFECTIVE_SHARE * self.size:
            self._resample()

    def propose(self, move: Move, guides: Guides, step: float, reseeding: float) -> Candidates:
        """The first half of a Metropolis step of every particle. ``accept_errors`` is the second."""
        return self.candidates(*propose(move, self.particles.normals, guides, step, self._rng), reseeding)

    def candidates(self, moved: Floats, rows: Ints, reseeding: float) -> Candidates:
        """The ``moved`` tapes of these rows, with the share ``reseeding`` of their seeds drawn anew.

        The seeds come from their own law, so they cancel from the Metropolis ratio.
        """
        seeds = reseeded(self.particles.seeds[rows], reseeding, self._rng)
        return Candidates(self, rows, Tapes(moved[rows], seeds))

    def errors(self) -> Errors:
        """The population at the scale 1, with the weights that make its discrete draws exact."""
        self.take_variance()
        errors = Errors(self.particles, self.log_weights, self.variance)
        return errors.weighted(self.player.log_corrections(self.particles))

    def take_variance(self) -> float:
        """Estimates the variance that ``log_error`` has gained since the last call.

        The descendants of one particle are a family. Families are nearly independent and began with equal
        weights, so the spread of their weights now shows the variance (Chan and Lai 2013).
        """
        shares = np.bincount(self._families, np.exp(self.log_weights - self.log_error))
        self._resample()
        self._families = np.arange(self.size)
        gained = max(float(shares @ shares) - 1 / self.size, 0.0)
        self.variance += gained
        return gained

    def repeated_share(self) -> float:
        """The share of the tapes that err again with new seeds."""
        return float(self.player.errs_again(self.particles, self.scale, self._rng).mean())

    def _resample(self) -> None:
        """Systematic resampling. Relatives stay side by side, so each family keeps close to its weight."""
        total = self.log_error
        ends = np.cumsum(np.exp(self.log_weights - total))
        marks = (np.arange(1, self.size + 1) - self._rng.random()) / self.size * ends[-1]
        parents = np.searchsorted(ends, marks)
        self.particles, self._families = self.particles.rows(parents), self._families[parents]
        self.log_weights = np.full(self.size, total - np.log(self.size))
