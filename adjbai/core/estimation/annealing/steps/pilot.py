"""The pilot of a step algorithm. It chooses the stretches of the tape, and refuses what runs would get wrong.

In each case that it refuses, runs were seen to come out too low and still to agree with each other.
"""

import numpy as np

from adjbai.core.algorithms.steps.interface import Stepwise
from adjbai.core.arrays import Floats
from adjbai.core.bandit.instance import Instance
from adjbai.core.errors import InfeasibleError
from adjbai.core.estimation.annealing.pilot import Route, find_route
from adjbai.core.estimation.annealing.steps.player import StepPlayer
from adjbai.core.estimation.plain import PlainSampler

# The rarer an error is, the shorter the stretches must be. The first value suits errors down to about 1e-30.
_COARSENESSES = 0.2, 0.12, 0.07
# With Gaussian rewards, runs were low by about 0.5 in ln P at repeated shares below this one.
_WANTED_REPEATED_SHARE = 0.2
# With `p1`, runs were right at shares of 0.4 and 0.5, and too low by 0.7 or more in ln P at 0.23 and below.
_LEAST_OWN_SHARE = 0.35
_REPLAYS = 8  # of each tape, which measure that share to about 0.04

# The tape does not hold the order of the 0/1 or ± rewards in a stretch, so single tosses must matter little.
# Runs were low by 0.3 or more below this repeated share. With fewer pulls than these they were low by 1, and
# by 10 where an arm's few tosses could decide the trial.
_LEAST_DISCRETE_SHARE = 0.4
_LEAST_PULLS_PER_LOG = 4  # of every vertex in a usual trial, for each unit of −ln P
_USUAL_TRIALS = 64
# Many short stretches of tosses made runs low too. So these values only move the ends of the stretches.
_DISCRETE_COARSENESSES = 0.2, 0.17, 0.23
_SINGLE_TOSSES = (
    'the errors rest on single 0/1 or ± rewards, which annealing cannot steer; use method "plain"'
)
_OWN_NUMBERS = (
    "this algorithm's errors rest on its own random numbers, which annealing cannot steer; "
    'use method "plain"'
)


def find_step_route(
    instance: Instance, algorithm: Stepwise, rng: np.random.Generator, hopeless: float
) -> Route:
    """Raises ``InfeasibleError`` if the errors rest on random numbers that the tape does not hold."""
    is_discrete = instance.noise.discrete
    wanted_share = _LEAST_DISCRETE_SHARE if is_discrete else _WANTED_REPEATED_SHARE
    for coarseness in _DISCRETE_COARSENESSES if is_discrete else _COARSENESSES:
        player = StepPlayer(instance, algorithm, coarseness)
        route = find_route(player, rng, hopeless)._replace(coarseness=coarseness)
        # Where tosses are few, even the pilot may be so low that the sequence only seems hopeless.
        if is_discrete and _fewest_pulls(instance, algorithm, rng) < _LEAST_PULLS_PER_LOG * -route.log_error:
            raise InfeasibleError(_SINGLE_TOSSES)
        if route.log_error <= hopeless:
            return route
        if _own_share(player, route.tapes, rng) < _LEAST_OWN_SHARE:
            raise InfeasibleError(_OWN_NUMBERS)
        if route.repeated_share >= wanted_share:
            return route
    if is_discrete:
        raise InfeasibleError(_SINGLE_TOSSES)
    return route


def _fewest_pulls(instance: Instance, algorithm: Stepwise, rng: np.random.Generator) -> float:
    """The mean pulls of the vertex that gets the fewest."""
    tally = PlainSampler(instance, algorithm, shares=True).run(_USUAL_TRIALS, rng)
    shares = tally.outcomes["allocation"].shares()
    return algorithm.budget * float(shares[instance.arm_set.graph.vertices].min())


def _own_share(player: StepPlayer, tapes: Floats, rng: np.random.Generator) -> float:
    """The share of the errors that recur with the same noise, when the algorithm draws other numbers."""
    tapes = np.tile(tapes, (_REPLAYS, 1))
    seeds = player.new_seeds(len(tapes), rng)
    erred = player.play_given(tapes, 1.0, rng, seeds).erred
    return float(player.play_given(tapes[erred], 1.0, rng, seeds[erred]).erred.sum() / max(erred.sum(), 1))
