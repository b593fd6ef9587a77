"""Rough costs of a whole cell, from operation counts and without running a trial."""

import math

from adjbai.core.algorithms.base import Pace, pace_of
from adjbai.core.estimation.annealing.runs import PARTICLES, RUNS_PER_SIZE
from adjbai.core.estimation.plain import PlainSampler
from adjbai.core.estimation.tally import NORMAL_QUANTILE, Method
from adjbai.core.simulation.progress import Trials
from adjbai.core.simulation.setup import Setup

_USUAL_PLAYS, _USUAL_STEP_PLAYS = 400, 1000  # of the algorithm, for each trial of annealing


def annealing_seconds(setup: Setup, target: Trials) -> float:
    runs = RUNS_PER_SIZE + len(setup.instances)  # with a pilot for each sequence
    trials = target.count or min(runs * PARTICLES, target.cap)
    plays = _USUAL_STEP_PLAYS if pace_of(setup.algorithm) is Pace.STEPS else _USUAL_PLAYS
    return 1e-9 * trials * plays * PlainSampler(setup.instances[0], setup.algorithm).nanoseconds()


def expected_trials(setup: Setup, method: Method, complexity: float, target: Trials) -> float:
    """The trials that plain or importance sampling needs if the algorithm errs as Adjacent-BAI does."""
    law = setup.instances[0].law
    exponent = setup.cell.budget / complexity / 2 / max(float(law.scales.max()), 0.1) ** 2
    relative_variance = 2 * math.exp(min(exponent, 50))
    if method == "importance":  # these values are usual for its weights
        relative_variance = 1 + 2 * math.sqrt(exponent) if law.has_coin else 0.25
    needed = relative_variance * (NORMAL_QUANTILE / target.precision) ** 2
    return target.count or min(needed, target.cap)
