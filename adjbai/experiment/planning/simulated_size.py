"""The rounds after which a design picks a wrong arm rarely enough under the linear model, by simulation."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import ndtri, ndtri_exp

from adjbai.core.algorithms.static.designs import DESIGNS
from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Floats
from adjbai.core.errors import InfeasibleError
from adjbai.core.limits import MAX_BUDGET
from adjbai.core.simulation.estimate import error_probability
from adjbai.experiment.planning.hard_cases import hard_means, worst_swing

ALGORITHMS = {"adjacent": "adjacent-bai", "uniform": "uniform", "g": "g-static"}
# Together these give a budget to about 2%.
_ERROR_PRECISION = 0.02
_BUDGET_PRECISION = 0.01


def simulated_rounds(
    arm_set: ArmSet, design: str, delta: float, bound: float, error: float, seed: int
) -> tuple[int | None, int | None]:
    """The rounds needed with no drift and with the worst. `delta` and `bound` are in units of the noise."""
    weights = DESIGNS[design].weights(arm_set)
    score = -float(ndtri(error))

    def needed(theta: Floats, guess: float) -> float:
        def log_error(budget: int) -> float:
            try:
                return error_probability(
                    arm_set, theta, budget, ALGORITHMS[design], precision=_ERROR_PRECISION, seed=seed
                ).log_error_high
            except InfeasibleError:  # too few rounds for the design
                return 0.0

        return least_budget(log_error, error, guess) or math.inf

    stationary = drifting = 0.0
    for unit_mean, influence, _ in hard_means(arm_set, weights, score):
        mean = delta * unit_mean
        calm = halves = needed(mean, float(weights @ influence**2) * (score / delta) ** 2)
        if bound:
            swing = bound * worst_swing(arm_set, weights, influence)
            halves = needed(np.array([mean + swing, mean - swing]), min(calm, MAX_BUDGET) * (1 + bound**2))
        stationary, drifting = max(stationary, calm), max(drifting, halves)
    return (
        None if stationary == math.inf else int(stationary),
        None if drifting == math.inf else int(drifting),
    )


def least_budget(log_error: Callable[[int], float], target: float, guess: float) -> int | None:
    """The least even T, to within 1%, at which the error is at most `target`. Even, so that halves are equal.

    The error's squared z-score grows almost in proportion to T, so a few steps are enough.
    """
    wanted = -float(ndtri(target))
    fails, meets = 0, math.inf
    while meets - fails > max(2, _BUDGET_PRECISION * fails):
        if fails == MAX_BUDGET:
            return None
        if not fails < guess < meets:
            guess = (fails + meets) / 2
        budget = int(min(max(2 * round(guess / 2), fails + 2), meets - 2, MAX_BUDGET))
        score = -float(ndtri_exp(log_error(budget)))
        fails, meets = (fails, budget) if score >= wanted else (budget, meets)
        # Overshooting a little closes the bracket from the other side.
        overshoot = 1 + math.copysign(0.7 * _BUDGET_PRECISION, wanted - score)
        guess = budget * min((wanted / max(score, 1e-9)) ** 2, 4) * overshoot
    return int(meets)
