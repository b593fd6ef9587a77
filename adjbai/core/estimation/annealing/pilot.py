"""The pilot, which plans the levels and the moves that all runs of a cell then follow.

It anneals two populations side by side, and each gets its guides from the other. A population that guided its
own moves would come out too low by several units of ln P.
"""

import itertools
import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from adjbai.core.algorithms.base import Algorithm
from adjbai.core.bandit.instance import Instance
from adjbai.core.bandit.tape.source import SINGLE_PULLS
from adjbai.core.bandit.tape.steps import STRETCHES
from adjbai.core.bandit.tape.tapes import SEEDS, Layout
from adjbai.core.errors import InfeasibleError
from adjbai.core.estimation.annealing.moves import MOVES_PER_LEVEL, Guides, Move, schedule
from adjbai.core.estimation.annealing.particles import Particles, ScaledPlayer
from adjbai.core.estimation.annealing.population import Population
from adjbai.core.estimation.annealing.runs import PARTICLES
from adjbai.core.estimation.player import Player

# Annealing begins at the smallest scale where this share of the trials err. Down to there, plain trials are
# cheaper than levels, and give independent particles.
_COMMON_ERROR = 0.03
_SCALE_FACTOR = 1.3  # between the scales that are tried for the beginning
_SCALES = 45  # the largest is 10⁵, at which ln P would be about −10¹⁰
# A run's time grows with the square of the tape's length: there are more levels, and each takes longer.
_LONGEST_TAPE = 8192
_MOST_ATTEMPTS = (
    12  # to find a layout that holds every trial; rarer trials take their last numbers from seeds
)
# If fewer of a step algorithm's errors than this recur with new seeds, the pilot tries shorter stretches.
_WANTED_REPEATED_SHARE, _FINER_STRETCHES = 0.2, (0.12, 0.07)
_KEPT_ERRORS = 0.7  # the share of the errors that a move's new seeds should leave intact

# The constants below affect only the speed and the variance.
_WEIGHT_DEVIATION = 0.6  # of the log-weights of one level, at a density of 1
_STAGE_FACTOR = 1.4  # the scale falls by this factor between two measurements of the variance
_GUIDE_FACTOR = 1.08  # and by this one between two clusterings
_ACCEPTED_SHARE = 0.3  # at which the steps' lengths aim, of what a step of length 0 would get
_LONGEST_STEP = 3.0  # nearly every tape then draws its numbers anew
# Levels lie denser where ln P gains more variance, which is counted per particle and per factor e in the
# scale. A way to err that has a share p of the particles varies 1/p times as much, and is easily lost.
_WANTED_VARIANCE = 4.0
_GREATEST_DENSITY = 4.0
# A long tape has many costly levels. It gets more than so many for each factor e, and more than this density,
# only if the variance is so large that the runs would often disagree.
_AFFORDABLE_LEVELS, _AFFORDABLE_DENSITY, _TOLERABLE_VARIANCE = 45, 2.0, 40.0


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


def descend(population: Population, level: Level, sweeps: int = 1) -> dict[Move, float]:
    """Makes the level's moves, and returns the share of the particles that each kind of move changed."""
    guides = level.guides.scaled(1 / level.scale)
    moves = schedule(level.number, sweeps)
    return {
        move: population.move(move, guides, level.steps.get(move, 1.0), level.reseeding) for move in moves
    }


def find_route(
    instance: Instance, algorithm: Algorithm, rng: np.random.Generator, hopeless: float = -math.inf
) -> tuple[Route, Particles]:
    """Returns the route, and the tapes that err at its end. It stops early once ln P is below ``hopeless``.

    Raises ``InfeasibleError`` if the trials cannot be annealed.
    """
    layout, finer = Layout(), list(_FINER_STRETCHES)
    for attempt in itertools.count():
        player = ScaledPlayer(Player(instance, algorithm, layout))
        found = _explore(player, rng, hopeless, may_give_up=attempt < _MOST_ATTEMPTS)
        if found is None:
            layout = _followable(player.needed)
        elif STRETCHES in layout.widths and finer and _needs_finer_stretches(found[0], hopeless):
            layout = Layout(coarseness=finer.pop(0))
        else:
            return found
    raise AssertionError("unreachable")


def _needs_finer_stretches(route: Route, hopeless: float) -> bool:
    return route.log_error > hopeless and route.repeated_share < _WANTED_REPEATED_SHARE


def _followable(layout: Layout) -> Layout:
    if SINGLE_PULLS in layout.widths:
        raise InfeasibleError(
            'annealing follows single rounds only in a `Stepwise` algorithm; use method "auto"'
        )
    if layout.length > _LONGEST_TAPE:
        raise InfeasibleError(
            f"a trial has too many phases and arms for annealing, which follows at most {_LONGEST_TAPE:,} "
            "random draws"
        )
    return layout


def _explore(
    player: ScaledPlayer, rng: np.random.Generator, hopeless: float, may_give_up: bool
) -> tuple[Route, Particles] | None:
    """Gives up, and returns None, as soon as a trial reads numbers for which the tapes have no column."""
    layout = player.player.layout

    def is_too_short() -> bool:
        return may_give_up and player.needed != layout

    player.errors_among(PARTICLES, 1.0, rng)
    if is_too_short():
        return None
    first_scale, common_error = _first_scale(player, rng)
    pair: list[Population] = []
    while len(pair) < 2:
        pair += filter(None, [begin(player, first_scale, common_error, PARTICLES // 2, rng)])

    levels: list[Level] = []
    steps: dict[Move, float] = defaultdict(lambda: 1.0)
    scale = measured_at = first_scale
    clustered_at, density, variance = math.inf, _AFFORDABLE_DENSITY, 1 / PARTICLES
    repeated, reseeding = _repeated_share(pair), 1.0
    while scale > 1 and _log_error(pair) > hopeless:
        if is_too_short():
            return None
        scale = max(scale * math.exp(-1 / (density * _levels_per_factor_e(pair[0]))), 1.0)
        for population in pair:
            population.cool(scale)
        if clustered_at > _GUIDE_FACTOR * scale:
            clustered_at, guides = scale, _guides(pair, rng)
            borrowed = [_guides([one], rng) for one in reversed(pair)]
        measures = scale == 1 or measured_at > _STAGE_FACTOR * scale
        level = Level(len(levels), scale, guides, dict(steps), reseeding, measures)
        levels.append(level)
        for population, others in zip(pair, borrowed, strict=True):
            for move, accepted in descend(population, level._replace(guides=others)).items():
                steps[move] = min(
                    steps[move] * math.exp(accepted - _ACCEPTED_SHARE * max(repeated, _ACCEPTED_SHARE)),
                    _LONGEST_STEP,
                )
        if level.measures:
            gained = np.mean([population.take_variance() * population.size for population in pair])
            variance += gained / PARTICLES
            rate = density * gained / math.log(measured_at / scale)
            density = _next_density(rate, _levels_per_factor_e(pair[0]))
            measured_at, repeated = scale, _repeated_share(pair)
            reseeding = _reseeding(repeated)
    route = Route(first_scale, common_error, levels, _log_error(pair), variance, repeated, layout)
    return route, Particles.joined([one.particles for one in pair])


def _reseeding(repeated_share: float) -> float:
    """The share of the seeds that can be drawn anew while most errors remain, if each seed counts alike."""
    lost = -math.log(min(max(repeated_share, 1 / PARTICLES), _KEPT_ERRORS))
    return max(-math.log(_KEPT_ERRORS) / lost, 1 / SEEDS)


def _first_scale(player: ScaledPlayer, rng: np.random.Generator) -> tuple[float, float]:
    """The smallest scale at which errors are common, and their share there."""
    for scale in (_SCALE_FACTOR**power for power in range(_SCALES)):
        if len(player.errors_among(PARTICLES, scale, rng).erred) >= _COMMON_ERROR * PARTICLES:
            # The count that ends the search is too high on average, so the share is measured anew.
            errors = len(player.errors_among(4 * PARTICLES, scale, rng).erred)
            return scale, max(errors / (4 * PARTICLES), _COMMON_ERROR / 2)
    raise InfeasibleError("annealing finds no noise so large that errors are common")


def _levels_per_factor_e(population: Population) -> float:
    """The levels that lower the scale by a factor of e, at a density of 1."""
    # A log-weight is the step in ln(scale) times a sum of squares. Each square adds 2 to its variance, and
    # the walls of the corner add a little more.
    return math.sqrt(2 * population.particles.used.sum(axis=1).mean() + 8) / _WEIGHT_DEVIATION


def _next_density(variance: float, levels: float) -> float:
    """The density for the next stage, given the variance and the levels per factor e at a density of 1."""
    # The variance falls about as 1/density.
    affordable = max(_AFFORDABLE_LEVELS / levels, _AFFORDABLE_DENSITY, variance / _TOLERABLE_VARIANCE)
    return max(min(variance / _WANTED_VARIANCE, affordable, _GREATEST_DENSITY), 1.0)


def _guides(populations: list[Population], rng: np.random.Generator) -> Guides:
    normals = np.vstack([one.particles.normals for one in populations])
    used = np.vstack([one.particles.used for one in populations])
    return Guides.of(normals, used, rng).scaled(populations[0].scale)


def _repeated_share(pair: list[Population]) -> float:
    return float(np.mean([population.repeated_share() for population in pair]))


def _log_error(pair: list[Population]) -> float:
    return float(np.logaddexp(pair[0].log_error, pair[1].log_error)) - math.log(2)
