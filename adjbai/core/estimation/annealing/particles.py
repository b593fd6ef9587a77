"""Trials whose tapes are multiplied by a *scale*. At a large scale, errors are common."""

from typing import NamedTuple

import numpy as np

from adjbai.core.arrays import Bools, Floats, Ints
from adjbai.core.bandit.shuffling import Seeds
from adjbai.core.bandit.tape.source import BeforeNoise
from adjbai.core.bandit.tape.tapes import Tapes, new_seeds
from adjbai.core.errors import InfeasibleError, InputError
from adjbai.core.estimation.player import Player

_TRIALS_AT_ONCE = 1024  # which bounds the memory


class Particles(NamedTuple):
    """Some trials, one in each row."""

    normals: Floats  # of the tapes, divided by the scale
    seeds: Seeds
    used: Bools  # which numbers of its tape the trial read
    erred: Bools
    recommended: Ints

    @property
    def tapes(self) -> Tapes:
        return Tapes(self.normals, self.seeds)

    def rows(self, index: Ints | Bools | slice) -> "Particles":
        return Particles._make(field[index] for field in self)

    def replace_with_errors(self, rows: Ints, played: "Particles") -> None:
        """Each of these rows takes the new trial in its place, if that one errs."""
        errors = np.flatnonzero(played.erred)
        replaced = rows[errors]
        for field, new in zip(self, played, strict=True):
            field[replaced] = new[errors]

    def redraw_unread(self, rng: np.random.Generator) -> None:
        """Numbers that a trial never read say nothing about it."""
        self.normals[~self.used] = rng.standard_normal(np.count_nonzero(~self.used))

    @classmethod
    def joined(cls, parts: "list[Particles]") -> "Particles":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def reseeded(seeds: Seeds, share: float, rng: np.random.Generator) -> Seeds:
    """The seeds, with this share of them drawn anew."""
    fresh = new_seeds(rng, *seeds.shape)
    return fresh if share >= 1 else np.where(rng.random(seeds.shape) < share, fresh, seeds)


class ScaledPlayer:
    """It also notes the layout that would have held every trial so far, and whether any ``left_the_tape``."""

    def __init__(self, player: Player) -> None:
        self.player, self.needed = player, player.layout
        self.left_the_tape = False

    def play(
        self,
        tapes: Tapes,
        scale: float = 1.0,
        before_noise: BeforeNoise | None = None,
    ) -> Particles:
        try:
            with np.errstate(all="ignore"):
                scaled = Tapes(scale * tapes.normals, tapes.seeds)
                played = self.player.play(scaled, before_noise=before_noise)
        except InputError:
            raise
        except (ArithmeticError, AssertionError, LookupError, ValueError) as error:
            raise InfeasibleError(
                f'the algorithm fails on the extreme rewards of annealing ({error!r}); use method "plain"'
            ) from error
        self.needed = self.needed.covering(played.wanted)
        self.left_the_tape |= played.left_the_tape
        normals = played.normals / scale if before_noise else tapes.normals
        return Particles(normals, tapes.seeds, played.used, played.erred, played.recommended)

    def errors_among(self, trials: int, scale: float, rng: np.random.Generator) -> Particles:
        """Plays so many independent trials, and returns those that err."""
        sizes = np.diff([*range(0, trials, _TRIALS_AT_ONCE), trials])
        batches = (self.play(Tapes.drawn(size, self.player.layout, rng), scale) for size in sizes)
        return Particles.joined([batch.rows(batch.erred) for batch in batches])

    def errs_again(self, particles: Particles, scale: float, rng: np.random.Generator) -> Bools:
        """Whether each trial errs with new seeds. If few do, the errors rest on luck in the seeds."""
        return self.play(Tapes(particles.normals, reseeded(particles.seeds, 1.0, rng)), scale).erred

    def log_corrections(self, errors: Particles) -> Floats:
        """Plays erring tapes again at the scale 1, for the weights that make their discrete draws exact."""
        with np.errstate(all="ignore"):
            again = self.player.play(errors.tapes, weighs=True)
        log_weights, erred = again.log_corrections, again.erred
        # A trial that draws numbers which no tape holds may not err again. It takes the others' mean weight.
        if erred.any():
            log_weights[~erred] = np.logaddexp.reduce(log_weights[erred]) - np.log(erred.sum())
        return log_weights
