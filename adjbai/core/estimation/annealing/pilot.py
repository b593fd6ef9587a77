"""The pilot, which plans the levels and the moves that all runs of a cell then follow.

It anneals two populations side by side, and each gets its guides from the other. Moves that a population
aimed for itself would pull it together, and bias its estimate down.
"""

import math
from collections import defaultdict

import numpy as np

from adjbai.core.algorithms.base import Algorithm
from adjbai.core.bandit.instance import Instance
from adjbai.core.bandit.tape.steps import STRETCHES
from adjbai.core.bandit.tape.tapes import SEEDS, Layout
from adjbai.core.estimation.annealing.moves import Guides, Move
from adjbai.core.estimation.annealing.particles import ScaledPlayer
from adjbai.core.estimation.annealing.population import Errors, Population
from adjbai.core.estimation.annealing.route import Level, Route, begin, descend_together
from adjbai.core.estimation.annealing.runs import PARTICLES
from adjbai.core.estimation.annealing.survey import surveyed
from adjbai.core.estimation.player import Player
from adjbai.core.waiting import report

# Annealing begins at the smallest scale where this share of the trials err. Down to there, plain trials are
# cheaper than levels, and give independent particles.
_COMMON_ERROR = 0.03
_SCALE_FACTOR = 1.3  # between the scales that are tried for the beginning
_SCALES = 45  # the largest is 10⁵, at which ln P would be about −10¹⁰
# If fewer of a step algorithm's errors than this recur with new seeds, the pilot tries shorter stretches.
_WANTED_REPEATED_SHARE, _COARSENESSES = 0.2, (0.2, 0.12, 0.07)
_KEPT_ERRORS = 0.7  # the share of the errors that a move's new seeds should leave intact

# The constants below affect only the speed and the variance. Scales are counted by their logarithm, and the
# *density* is the number of levels in a range of it, over the number that the next constant alone would give.
_WEIGHT_DEVIATION = 0.6  # the standard deviation of one level's log-weights, at a density of 1
_STAGE_FACTOR = 1.4  # the scale falls by this factor between two measurements of the variance
_GUIDE_FACTOR = 1.08  # and by this one between two clusterings
_ACCEPTED_SHARE = 0.3  # of the proposals; the lengths of the steps are tuned towards it
_LONGEST_STEP = 3.0  # nearly every tape then draws its numbers anew
# The density rises until ln P gains only this variance, times the particles, for each unit of ln(scale). A
# way to err that has a share p of the particles varies 1/p times as much, and is easily lost.
_WANTED_VARIANCE = 4.0
_GREATEST_DENSITY = 4.0
# A long tape needs many levels even at a density of 1. Unless the variance passes the third value, at which
# runs would often disagree, it gets at most so many levels for each unit of ln(scale), or else this density.
_AFFORDABLE_LEVELS, _AFFORDABLE_DENSITY, _TOLERABLE_VARIANCE = 45, 2.0, 40.0


def find_route(
    instance: Instance,
    algorithm: Algorithm,
    rng: np.random.Generator,
    hopeless: float = -math.inf,
    has_spreads: bool = False,
) -> tuple[Route, Errors | None]:
    """Returns the route, and the tapes that err at its end. It stops early once ln P is below ``hopeless``.

    If no scale makes errors common, the route has no levels and there are no errors.
    """
    for coarseness in _COARSENESSES:
        layout = surveyed(instance, algorithm, Layout(coarseness=coarseness), has_spreads, rng)
        route, errors = _explore(ScaledPlayer(Player(instance, algorithm, layout)), rng, hopeless)
        is_steered = route.repeated_share >= _WANTED_REPEATED_SHARE
        if is_steered or route.log_error <= hopeless or STRETCHES not in layout.widths:
            break
    return route, errors


def _explore(player: ScaledPlayer, rng: np.random.Generator, hopeless: float) -> tuple[Route, Errors | None]:
    layout = player.player.layout
    if not (beginning := first_scale(player, rng)):
        return Route(math.inf, 1.0, [], -math.inf, 0.0, 1.0, layout), None
    top, common_error = beginning
    pair: list[Population] = []
    while len(pair) < 2:
        pair += filter(None, [begin(player, top, common_error, PARTICLES // 2, rng)])

    levels: list[Level] = []
    steps: dict[Move, float] = defaultdict(lambda: 1.0)
    scale = measured_at = top
    clustered_at, density, variance = math.inf, _AFFORDABLE_DENSITY, 1 / PARTICLES
    repeated, reseeding = _repeated_share(pair), 1.0
    activity = f"annealing's pilot at T = {player.player.algorithm.budget:,}"
    while scale > 1 and _log_error(pair) > hopeless:
        report(activity, 1 - math.log(scale) / math.log(top))
        scale = max(scale * math.exp(-1 / (density * _levels_per_unit(pair[0]))), 1.0)
        for population in pair:
            population.cool(scale)
        if clustered_at > _GUIDE_FACTOR * scale:
            clustered_at, guides = scale, _guides(pair, rng)
            borrowed = [_guides([one], rng) for one in reversed(pair)]
        measures = scale == 1 or measured_at > _STAGE_FACTOR * scale
        level = Level(len(levels), scale, guides, dict(steps), reseeding, measures)
        levels.append(level)
        for move, accepted in descend_together(pair, level, borrowed).items():
            excess = accepted - _ACCEPTED_SHARE * max(repeated, _ACCEPTED_SHARE)
            steps[move] = min(steps[move] * math.exp(2 * excess), _LONGEST_STEP)
        if level.measures:
            gained = np.mean([population.take_variance() * population.size for population in pair])
            variance += gained / PARTICLES
            rate = density * gained / math.log(measured_at / scale)
            density = _next_density(rate, _levels_per_unit(pair[0]))
            measured_at, repeated = scale, _repeated_share(pair)
            reseeding = _reseeding(repeated)
    route = Route(top, common_error, levels, _log_error(pair), variance, repeated, layout)
    halves = [
        one.errors() if scale == 1 else Errors(one.particles, one.log_weights, variance) for one in pair
    ]
    return route, Errors.joined(halves).weighted(np.full(PARTICLES, -math.log(2)))


def _reseeding(repeated_share: float) -> float:
    """The share of the seeds that can be drawn anew while most errors remain, if each seed counts alike."""
    lost = -math.log(min(max(repeated_share, 1 / PARTICLES), _KEPT_ERRORS))
    return max(-math.log(_KEPT_ERRORS) / lost, 1 / SEEDS)


def first_scale(player: ScaledPlayer, rng: np.random.Generator) -> tuple[float, float] | None:
    """The smallest scale at which errors are common, and their share there."""
    for scale in (_SCALE_FACTOR**power for power in range(_SCALES)):
        if len(player.errors_among(PARTICLES, scale, rng).erred) >= _COMMON_ERROR * PARTICLES:
            # The count that ends the search is too high on average, so the share is measured anew.
            errors = len(player.errors_among(4 * PARTICLES, scale, rng).erred)
            return scale, max(errors / (4 * PARTICLES), _COMMON_ERROR / 2)
    return None


def usual_levels(population: Population) -> float:
    """About how many levels a pilot will plan from this population down to the scale 1."""
    return _AFFORDABLE_DENSITY * _levels_per_unit(population) * math.log(population.scale)


def _levels_per_unit(population: Population) -> float:
    """The levels that lower ln(scale) by 1, at a density of 1."""
    # A log-weight is the step in ln(scale) times a sum of squares. Each square adds 2 to its variance, and
    # the walls of the region add a little more.
    return math.sqrt(2 * population.particles.used.sum(axis=1).mean() + 8) / _WEIGHT_DEVIATION


def _next_density(variance: float, levels: float) -> float:
    """The density for the next stage, given the variance and the levels for each unit at a density of 1."""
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
