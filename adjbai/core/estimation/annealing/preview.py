"""What a run of annealing will cost, from a hundredth of a cell's work. No result depends on it."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtri

from adjbai.core.algorithms.base import Algorithm
from adjbai.core.bandit.instance import Instance
from adjbai.core.bandit.tape.tapes import Layout
from adjbai.core.compiled.clock import work_clock
from adjbai.core.estimation.annealing.moves import Guides
from adjbai.core.estimation.annealing.particles import ScaledPlayer
from adjbai.core.estimation.annealing.pilot import first_scale, usual_levels
from adjbai.core.estimation.annealing.route import Level, begin, descend
from adjbai.core.estimation.annealing.runs import PARTICLES
from adjbai.core.estimation.annealing.survey import surveyed
from adjbai.core.estimation.player import Player

PREVIEW_PLAYS = 8000  # of the algorithm, roughly
_BEGUN_WITH = 8  # A run begins with this many times the errors that the preview waits for.
_USUAL_VARIANCE = 0.02  # that a run's ln P gains at its beginning, and for each unit of ln(scale)


class Preview(NamedTuple):
    seconds_per_run: float
    scale: float  # at which annealing begins
    common_error: float  # the share of errors there

    @property
    def log_error(self) -> float:
        """A rough value, as if the error were one Gaussian comparison."""
        return float(log_ndtr(self.scale * ndtri(self.common_error)))

    @property
    def variance(self) -> float:
        """A usual value for a run's ln P."""
        return _USUAL_VARIANCE * (1 + math.log(self.scale))


def preview(instance: Instance, algorithm: Algorithm, is_plugin: bool) -> Preview | None:
    """Times the beginning and one level, and counts the levels. None means that there is nowhere to begin."""
    rng = np.random.default_rng(0)
    layout = surveyed(instance, algorithm, Layout(), is_plugin, rng)
    player = ScaledPlayer(Player(instance, algorithm, layout))
    if not (beginning := first_scale(player, rng)):
        return None
    scale, common_error = beginning
    started = work_clock()
    population = begin(player, scale, _BEGUN_WITH * common_error, PARTICLES, rng)
    for_beginning = _BEGUN_WITH * (work_clock() - started)
    if not population:
        return Preview(for_beginning, *beginning)
    guides = Guides.of(population.particles.normals, population.particles.used, rng).scaled(scale)
    started = work_clock()
    descend(population, Level(0, scale, guides, {}, reseeding=1.0, measures=False))
    for_levels = (work_clock() - started) * math.ceil(usual_levels(population))
    return Preview(for_beginning + for_levels, *beginning)
