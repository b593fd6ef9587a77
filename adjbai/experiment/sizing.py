"""How many rounds an experiment needs."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri, ndtri_exp

from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Floats, as_positive, as_whole
from adjbai.core.bounds import guaranteed_constant
from adjbai.core.errors import InfeasibleError, InputError
from adjbai.core.limits import MAX_BUDGET
from adjbai.core.simulation.estimate import error_probability
from adjbai.experiment.hard_cases import hard_means, worst_swing
from adjbai.experiment.intervals import simultaneous_tail

ALGORITHMS = {"adjacent": "adjacent-bai", "uniform": "uniform", "g": "g-static"}
DECISION_CONFIDENCE, DECISION_POWER = 0.95, 0.8
_ERROR_PRECISION = 0.02
_BUDGET_PRECISION = 0.01


@dataclass(frozen=True)
class Needed:
    """Rounds after which one design picks a wrong arm no more often than asked. None: see the notes."""

    stationary: int | None
    worst_drift: int | None


@dataclass(frozen=True)
class Budget:
    delta: float
    error: float
    noise: float
    reward_bound: float
    complexity: float  # H_Adjacent
    theorem: int  # Theorem 2's guarantee for Adjacent-BAI
    simulated: dict[str, Needed]  # for the Adjacent design, equal allocation and the G design
    to_decide: int  # for the analysis to prove the winner with DECISION_POWER, if `noise` includes the drift
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def size_experiment(
    arm_set: ArmSet, delta: float, error: float, noise: float, reward_bound: float | None, seed: int
) -> Budget:
    """Each arm's mean reward stays within ±`reward_bound` of some level, as it does if ‖x‖·‖θ_t‖ is no more.

    By default the bound equals the noise, as in the paper, where both are 1. Lemma 9 needs only that range:
    by Hoeffding's lemma its martingale has a variance proxy of 4B², within the 8B² of Theorem 2.
    """
    delta, noise, seed = (
        as_positive(delta, "delta"),
        as_positive(noise, "noise"),
        as_whole(seed, "seed", least=0),
    )
    bound = noise if reward_bound is None else as_positive(reward_bound, "the reward bound")
    if as_positive(error, "error") >= 0.5:
        raise InputError(f"error must be a probability below 0.5, such as 0.05, not {error}")
    if not all(1e-9 <= ratio <= 1e9 for ratio in (delta / noise, bound / noise)):
        raise InputError("delta and the reward bound must be within a factor of 10^9 of the noise")
    graph, variance = arm_set.graph, arm_set.design("adjacent").value
    neighbours = graph.most_neighbours  # the best arm is not known yet
    unit = min(noise, bound)  # in which the constant's floors of 1 cost nothing
    constant = guaranteed_constant(noise / unit, bound / unit)
    theorem = variance * (unit / delta) ** 2 * (math.log(neighbours) - math.log(error)) / constant
    tail = simultaneous_tail(DECISION_CONFIDENCE, len(graph.edges), arm_set.rank)
    to_decide = variance * (noise / delta * (ndtri(tail) + ndtri((1 - DECISION_POWER) / neighbours))) ** 2

    # In whitened coordinates the features' units cannot matter.
    designs = {kind: arm_set.design(kind) for kind in ("adjacent", "g")}
    whitened = ArmSet(arm_set.coordinates, graph, designs, tolerance=0)
    simulated = {
        design: _simulate(whitened, design, delta / noise, bound / noise, error, seed)
        for design in ALGORITHMS
    }
    too_long = any(None in (needed.stationary, needed.worst_drift) for needed in simulated.values())
    return Budget(
        delta=delta,
        error=error,
        noise=noise,
        reward_bound=bound,
        complexity=variance / delta / delta,
        theorem=max(math.ceil(theorem), arm_set.rank**2),
        simulated=simulated,
        to_decide=max(math.ceil(to_decide), arm_set.rank),
        notes=[f"Budgets above {MAX_BUDGET:,} rounds are not simulated."] * too_long,
    )


def _simulate(arm_set: ArmSet, design: str, delta: float, bound: float, error: float, seed: int) -> Needed:
    """`delta` and `bound` are in units of the noise."""
    weights = (
        np.full(len(arm_set), 1 / len(arm_set)) if design == "uniform" else arm_set.design(design).weights
    )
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
    for unit_mean, influence in hard_means(arm_set, weights, score):
        mean, swing = delta * unit_mean, bound * worst_swing(arm_set, weights, influence)
        calm = needed(mean, float(weights @ influence**2) * (score / delta) ** 2)
        halves = needed(np.array([mean + swing, mean - swing]), min(calm, MAX_BUDGET) * (1 + bound**2))
        stationary, drifting = max(stationary, calm), max(drifting, halves)
    return Needed(*(None if rounds == math.inf else int(rounds) for rounds in (stationary, drifting)))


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
