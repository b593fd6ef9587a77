"""Weighted trials that all err, and the steps of sequential Monte Carlo on them."""

import numpy as np

from adjbai.core.bandit.fresh import new_seeds
from adjbai.core.bandit.tape.tapes import Tapes
from adjbai.core.estimation.annealing.moves import Guides, Move, propose
from adjbai.core.estimation.annealing.particles import Particles, ScaledPlayer
from adjbai.core.shuffling import Seeds

_LEAST_EFFECTIVE_SHARE = 0.7  # of the particles; below it, they are resampled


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
        self._player, self._rng, self.size, self.scale = player, rng, size, scale
        self.particles = errors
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
        self.log_weights += used.sum(axis=1) * np.log(ratio) - squares * (ratio**2 - 1) / 2
        normals *= ratio
        weights = np.exp(self.log_weights - self.log_error)
        if 1 / (weights @ weights) < _LEAST_EFFECTIVE_SHARE * self.size:
            self._resample()
        unread = ~self.particles.used
        self.particles.normals[unread] = self._rng.standard_normal(np.count_nonzero(unread))

    def move(self, move: Move, guides: Guides, step: float, reseeding: float) -> float:
        """One Metropolis step of every particle. Returns the share that moved.

        The proposal also draws the share ``reseeding`` of the seeds anew. They come from their own law, so
        they cancel from the Metropolis ratio.
        """
        moved, rows = propose(move, self.particles.normals, guides, step, self._rng)
        if not len(rows):
            return 0.0
        seeds = self._reseeded(self.particles.seeds[rows], reseeding)
        played = self._player.play(Tapes(moved[rows], seeds), self.scale)
        for field, new in zip(self.particles, played, strict=True):
            field[rows[played.erred]] = new[played.erred]
        return np.count_nonzero(played.erred) / self.size

    def take_variance(self) -> float:
        """Estimates the variance that ``log_error`` has gained since the last call.

        The descendants of one particle are a family. Families are nearly independent and began with equal
        weights, so the spread of their weights now shows the variance (Chan and Lai 2013).
        """
        shares = np.bincount(self._families, np.exp(self.log_weights - self.log_error))
        self._resample()
        self._families = np.arange(self.size)
        return max(float(shares @ shares) - 1 / self.size, 0.0)

    def repeated_share(self, reseeding: float = 1.0) -> float:
        """The share of the tapes that err again when this share of their seeds is drawn anew."""
        tapes = Tapes(self.particles.normals, self._reseeded(self.particles.seeds, reseeding))
        return float(self._player.play(tapes, self.scale).erred.mean())

    def _reseeded(self, seeds: Seeds, share: float) -> Seeds:
        fresh = new_seeds(self._rng, *seeds.shape)
        return fresh if share >= 1 else np.where(self._rng.random(seeds.shape) < share, fresh, seeds)

    def _resample(self) -> None:
        """Systematic resampling. Relatives stay side by side, so each family keeps close to its weight."""
        total = self.log_error
        ends = np.cumsum(np.exp(self.log_weights - total))
        marks = (np.arange(1, self.size + 1) - self._rng.random()) / self.size * ends[-1]
        parents = np.searchsorted(ends, marks)
        self.particles, self._families = self.particles.rows(parents), self._families[parents]
        self.log_weights = np.full(self.size, total - np.log(self.size))
