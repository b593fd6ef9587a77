"""The games in which the help is a *push*: a constant that is added to θ, and shrinks the best arm's lead."""

import math

import numpy as np

from adjbai.core.adversary.attack import Attack
from adjbai.core.adversary.search.arena import Arena
from adjbai.core.adversary.search.descent import Chains
from adjbai.core.adversary.search.timetable import Pieces
from adjbai.core.adversary.search.worlds import QuietWorlds, Worlds
from adjbai.core.arrays import Bools, Floats, Ints

RESOLUTION = 0.01  # a bias below this share of the gap is not looked for
_USED_ROOM = 0.999  # the rest keeps the trace of noise from taking a chance past 0 or 1


class DriftAlone:
    """Trials without noise. A level l pushes by sinh(l) gaps, which resolves small and large pushes alike.

    An algorithm without bias errs from a push of one gap on. One whose threshold is below 0 errs with none.
    """

    error_share, is_random = 0.4, False

    def __init__(self, arena: Arena, pieces: Pieces) -> None:
        self.arena, self.space = arena, arena.space(pieces)
        self.edges, self.steps = len(self.space.edges.pairs), self.space.steps
        farthest = 2 * np.linalg.norm(arena.task.arm_set.candidates, axis=1).max()
        # No drift within the ball could hide the lead that this push gives.
        self.lowest = -math.asinh(2 * farthest * arena.radius / arena.task.gap)
        self.highest = math.asinh(1 - RESOLUTION)

    def guesses(self, edges: Ints, is_still: Bools, rng: np.random.Generator) -> Floats:
        return self.space.guesses(edges, is_still, rng)

    def errs(self, edges: Ints, points: Floats, levels: Floats, rng: np.random.Generator) -> Bools:
        sequences = self.space.sequences(edges, points)
        return self.arena.errs(
            self._worlds(self.space.pushed(edges, sequences, np.sinh(levels)), rng), sequences.thetas
        )

    def _worlds(self, thetas: Floats, rng: np.random.Generator) -> Worlds:
        return QuietWorlds(self.arena.quiet, self.space.pieces, self._within_range(thetas), rng)

    def _within_range(self, thetas: Floats) -> Floats:
        """Shrinks a trial's θ if its push takes a chance past 0 or 1, which would give negative counts.

        Clipping would bias a linear estimate, while a common factor changes no ranking.
        """
        if not self.arena.noisy.law.mean_is_chance or self.arena.task.noise.link != "linear":
            return thetas
        arms = self.arena.task.arm_set.arms
        room = _USED_ROOM * self.arena.radius * np.linalg.norm(arms, axis=1).max()
        return thetas * room / np.abs(thetas @ arms.T).max(axis=(1, 2), keepdims=True).clip(min=room)

    def bias(self, level: float) -> float:
        return self.arena.task.gap * (1 - math.sinh(level))

    def attack(self, chains: Chains) -> Attack:
        """That of the first chain."""
        means, thetas = self.space.sequences(chains.edges, chains.points)
        return self.space.attack(means[0], thetas[0])


class SureDrift(DriftAlone):
    """The same with noise, for a sequence that errs in nearly all trials.

    The sequence of largest bias may rest on a near tie in the algorithm, which noise breaks either way.
    """

    error_share, is_random = 0.85, True

    def _worlds(self, thetas: Floats, rng: np.random.Generator) -> Worlds:
        return Worlds(self.arena.noisy, self.space.pieces, thetas, rng)
