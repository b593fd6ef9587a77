"""The pilot of a step algorithm, which also chooses the stretches of its tape."""

import numpy as np

from adjbai.core.algorithms.steps.interface import Stepwise
from adjbai.core.arrays import Floats
from adjbai.core.errors import InfeasibleError
from adjbai.core.simulation.annealing.pilot import Route, find_route
from adjbai.core.simulation.annealing.steps.player import StepPlayer
from adjbai.core.simulation.instance import Instance

# The rarer an error is, the shorter the stretches must be. The first value suits errors down to about 1e-30.
_COARSENESSES = 0.2, 0.07
_WANTED_REPEATED_SHARE = 0.15  # about twice the least that the runs accept
# With `p1`, runs were right at shares of 0.4 and 0.5, and too low by 0.7 or more in ln P at 0.23 and below.
_LEAST_OWN_SHARE = 0.35
# With 0/1 rewards whose means lie between the cuts, runs agreed with plain trials at repeated shares near
# 0.4, and were too low by 0.3 to 0.9 in ln P at 0.33 and below. Shorter stretches did not mend that.
_LEAST_ROUGH_SHARE = 0.4
_REPLAYS = 8  # of each tape, which measure that share to about 0.04


def find_step_route(
    instance: Instance, algorithm: Stepwise, rng: np.random.Generator, hopeless: float
) -> Route:
    """Raises ``InfeasibleError`` if the errors rest on luck that the tape does not hold."""
    for coarseness in _COARSENESSES:
        player = StepPlayer(instance, algorithm, coarseness)
        route = find_route(player, rng, hopeless)
        if route.log_error <= hopeless:
            break
        if player.scatter.is_rough and route.repeated_share < _LEAST_ROUGH_SHARE:
            raise InfeasibleError(
                'annealing cannot steer single 0/1 rewards whose means drift so much; use method "plain"'
            )
        if _own_share(player, route.tapes, rng) < _LEAST_OWN_SHARE:
            raise InfeasibleError(
                "this algorithm's errors rest on its own random numbers, which annealing cannot steer; "
                'use method "plain"'
            )
        if route.repeated_share >= _WANTED_REPEATED_SHARE:
            break
    return route._replace(coarseness=coarseness)


def _own_share(player: StepPlayer, tapes: Floats, rng: np.random.Generator) -> float:
    """The share of the errors that recur with the same noise, when the algorithm draws other numbers."""
    tapes = np.tile(tapes, (_REPLAYS, 1))
    seeds = player.new_seeds(len(tapes), rng)
    erred = player.play_given(tapes, 1.0, rng, seeds).erred
    return float(player.play_given(tapes[erred], 1.0, rng, seeds[erred]).erred.sum() / max(erred.sum(), 1))
