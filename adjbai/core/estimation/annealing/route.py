"""The levels and the moves that a run of annealing follows. A *level* is one scale of the noise."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from adjbai.core.bandit.tape.tapes import Layout
from adjbai.core.estimation.annealing.moves import MOVES_PER_LEVEL, Guides, Move, schedule
from adjbai.core.estimation.annealing.particles import ScaledPlayer
from adjbai.core.estimation.annealing.population import Population, accept_errors


class Level(NamedTuple):
    number: int
    scale: float
    guides: Guides  # in units of the noise at scale 1
    steps: dict[Move, float]
    reseeding: float  # the share of a tape's seeds that a move draws anew
    measures: bool  # whether the variance is measured after it


class Route(NamedTuple):
    """What the pilot found."""

    scale: float  # at which a run begins
    common_error: float  # the share of errors there
    levels: list[Level]
    log_error: float  # rough
    variance: float  # of ln P in a run of ``PARTICLES`` particles
    repeated_share: float
    layout: Layout

    @property
    def is_complete(self) -> bool:
        """Whether it reaches the scale 1. The pilot of a hopeless sequence stops early."""
        return (self.levels[-1].scale if self.levels else self.scale) == 1

    @property
    def reseeding(self) -> float:
        return self.levels[-1].reseeding if self.levels else 1.0

    @property
    def plays(self) -> float:
        """The times that a run plays the algorithm, for each of its particles."""
        return 1 / self.common_error + MOVES_PER_LEVEL * len(self.levels)


def begin(
    player: ScaledPlayer, scale: float, common_error: float, size: int, rng: np.random.Generator
) -> Population | None:
    """The population at the first scale, or None if no trial erred. That is rare unless ``size`` is tiny."""
    trials = math.ceil(size / common_error)
    errors = player.errors_among(trials, scale, rng)
    return Population(player, errors, trials, scale, size, rng) if len(errors.erred) else None


def descend(population: Population, level: Level, sweeps: int = 1) -> None:
    descend_together([population], level, [level.guides], sweeps)


def descend_together(
    populations: Sequence[Population], level: Level, guides: Sequence[Guides], sweeps: int = 1
) -> dict[Move, float]:
    """Makes the level's moves, with guides for each population. Returns the share that each kind moved."""
    aimed = [(one, its.scaled(1 / level.scale)) for one, its in zip(populations, guides, strict=True)]
    accepted = {}
    for move in schedule(level.number, sweeps):
        step = level.steps.get(move, 1.0)
        accepted[move] = accept_errors(*(one.propose(move, its, step, level.reseeding) for one, its in aimed))
    return accepted
