"""The pilot, which plans the levels and the moves that all runs of a cell then follow.

It anneals two populations side by side, and each gets its guides from the other. A population that guided its
own moves would come out too low by several units of ln P.
"""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from adjbai.core.arrays import Floats
from adjbai.core.errors import InfeasibleError
from adjbai.core.simulation.annealing.moves import Guides, Move, schedule
from adjbai.core.simulation.annealing.particles import Player
from adjbai.core.simulation.annealing.population import Population
from adjbai.core.simulation.runs import PARTICLES

# Annealing begins at the smallest scale where this share of the trials err. Down to there, plain trials are
# cheaper than levels, and give independent particles.
_COMMON_ERROR = 0.03
_SCALE_FACTOR = 1.3  # between the scales that are tried for the beginning
_SCALES = 45  # the largest is 10⁵, at which ln P would be about −10¹⁰

# The constants below affect only the speed and the variance.
_WEIGHT_DEVIATION = 0.6  # of the log-weights of one level
_STAGE_FACTOR = 1.4  # the scale falls by this factor between two measurements of the variance
_GUIDE_FACTOR = 1.08  # and by this one between two clusterings
_ACCEPTED_SHARE = 0.3  # at which the steps' lengths aim, of what a step of length 0 would get
_LONGEST_STEP = 3.0  # nearly every tape then draws its numbers anew
_FEWEST_MOVES, _MOST_MOVES = 5, 20  # in a level
_WANTED_VARIANCE = 12.0  # of ln P, times the particles, for each factor e in the scale


class Level(NamedTuple):
    scale: float
    guides: Guides  # in units of the noise at scale 1
    moves: int
    steps: dict[Move, float]
    measures: bool  # whether the variance is measured after it


class Route(NamedTuple):
    """What the pilot found."""

    scale: float  # at which a run begins
    common_error: float  # the share of errors there
    levels: list[Level]
    log_error: float  # rough
    variance: float  # of ln P in a run of ``PARTICLES`` particles
    repeated_share: float
    tapes: Floats  # some that err at the last level

    @property
    def plays(self) -> float:
        """The times that a run plays the algorithm, for each of its particles."""
        return 1 / self.common_error + sum(level.moves for level in self.levels)


def begin(
    player: Player, scale: float, common_error: float, size: int, rng: np.random.Generator
) -> Population | None:
    """None if no trial erred, which is very unlikely unless ``size`` is tiny."""
    trials = math.ceil(size / common_error)
    errors = player.errors_among(trials, scale, rng)
    return Population(player, errors, trials, scale, size, rng) if len(errors.erred) else None


def descend(population: Population, level: Level, sweeps: int = 1) -> dict[Move, float]:
    """Makes the level's moves, and returns the share of the particles that each kind of move changed."""
    guides = level.guides.fitted(1 / level.scale, level.guides.centres.shape[1])
    moves = schedule(level.moves * sweeps)
    return {move: population.move(move, guides, level.steps.get(move, 1.0)) for move in moves}


def find_route(player: Player, rng: np.random.Generator, hopeless: float = -math.inf) -> Route:
    """Stops early once ln P is below ``hopeless``. Raises ``InfeasibleError`` if errors are never common."""
    first_scale, common_error = _first_scale(player, rng)
    pair: list[Population] = []
    while len(pair) < 2:
        pair += filter(None, [begin(player, first_scale, common_error, PARTICLES // 2, rng)])

    levels: list[Level] = []
    steps: dict[Move, float] = defaultdict(lambda: 1.0)
    scale = measured_at = first_scale
    clustered_at, moves, variance = math.inf, _FEWEST_MOVES, 1 / PARTICLES
    repeated = _repeated_share(pair)
    while scale > 1 and _log_error(pair) > hopeless:
        scale = _next_scale(pair[0])
        for population in pair:
            population.cool(scale)
        if clustered_at > _GUIDE_FACTOR * scale:
            clustered_at, guides, borrowed = (
                scale,
                _guides(pair, rng),
                [_guides([one], rng) for one in pair[::-1]],
            )
        level = Level(scale, guides, moves, dict(steps), scale == 1 or measured_at > _STAGE_FACTOR * scale)
        levels.append(level)
        for population, others in zip(pair, borrowed, strict=True):
            for move, accepted in descend(population, level._replace(guides=others)).items():
                steps[move] = min(
                    steps[move] * math.exp(accepted - _ACCEPTED_SHARE * repeated), _LONGEST_STEP
                )
        if level.measures:
            gained = np.mean([population.take_variance() * population.size for population in pair])
            variance += gained / PARTICLES
            moves, measured_at = _next_moves(moves, gained / math.log(measured_at / scale)), scale
            repeated = _repeated_share(pair)
    tapes = pair[0].particles.normals
    return Route(first_scale, common_error, levels, _log_error(pair), variance, repeated, tapes)


def _first_scale(player: Player, rng: np.random.Generator) -> tuple[float, float]:
    """The smallest scale at which errors are common, and their share there."""
    for scale in (_SCALE_FACTOR**power for power in range(_SCALES)):
        if len(player.errors_among(PARTICLES, scale, rng).erred) >= _COMMON_ERROR * PARTICLES:
            # The count that ends the search is too high on average, so the share is measured anew.
            errors = len(player.errors_among(4 * PARTICLES, scale, rng).erred)
            return scale, max(errors / (4 * PARTICLES), _COMMON_ERROR / 2)
    raise InfeasibleError("annealing finds no noise so large that errors are common")


def _next_scale(population: Population) -> float:
    # A log-weight is the step in ln(scale) times a sum of squares. Each square adds 2 to its variance, and
    # the walls of the corner add a little more.
    deviation = math.sqrt(2 * population.particles.used.sum(axis=1).mean() + 8)
    return max(population.scale * math.exp(-_WEIGHT_DEVIATION / deviation), 1.0)


def _next_moves(moves: int, variance: float) -> int:
    if variance > _WANTED_VARIANCE:
        return min(2 * moves, _MOST_MOVES)
    return max(moves // 2, _FEWEST_MOVES) if variance < _WANTED_VARIANCE / 2 else moves


def _guides(populations: list[Population], rng: np.random.Generator) -> Guides:
    length = max(one.particles.normals.shape[1] for one in populations)
    for population in populations:
        population.lengthen(length)
    normals = np.vstack([one.particles.normals for one in populations])
    used = np.vstack([one.particles.used for one in populations])
    return Guides.of(normals, used, rng).fitted(populations[0].scale, length)


def _repeated_share(pair: list[Population]) -> float:
    return float(np.mean([population.repeated_share() for population in pair]))


def _log_error(pair: list[Population]) -> float:
    return float(np.logaddexp(pair[0].log_error, pair[1].log_error)) - math.log(2)
