"""What a run of annealing will cost, from a hundredth of a cell's work. No result depends on it."""

import math

import numpy as np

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


def seconds_per_run(instance: Instance, algorithm: Algorithm, is_plugin: bool) -> float:
    """Times the beginning and one level, and counts the levels. It is 0 if annealing has nowhere to begin."""
    rng = np.random.default_rng(0)
    layout = surveyed(instance, algorithm, Layout(), is_plugin, rng)
    player = ScaledPlayer(Player(instance, algorithm, layout))
    if not (beginning := first_scale(player, rng)):
        return 0.0
    scale, common_error = beginning
    started = work_clock()
    population = begin(player, scale, _BEGUN_WITH * common_error, PARTICLES, rng)
    for_beginning = _BEGUN_WITH * (work_clock() - started)
    if not population:
        return for_beginning
    guides = Guides.of(population.particles.normals, population.particles.used, rng).scaled(scale)
    started = work_clock()
    descend(population, Level(0, scale, guides, {}, reseeding=1.0, measures=False))
    return for_beginning + (work_clock() - started) * math.ceil(usual_levels(population))
