"""What is measured of trials besides their errors. A new outcome is added in ``outcomes_of``.

Tallies merge and store the outcomes by name, whatever they are. Each has a scale of its own, because an error
beyond ε can be far rarer than a small regret.
"""

import math
from collections.abc import Mapping

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.bandit.instance import Instance
from adjbai.core.estimation.rounds import sums_of_rounds
from adjbai.core.estimation.weighted_sum import WeightedSum

Outcomes = Mapping[str, WeightedSum]


def outcomes_of(
    instance: Instance,
    chosen: Ints,
    log_weights: Floats | None = None,
    *,
    shares: bool = False,
    pulls: Floats | None = None,
    largest_regret: float | None = None,
    rounds: Ints | None = None,
    stops: int | None = None,
) -> Outcomes:
    """The "regret" of trials that recommended the rows ``chosen``, and on request their shares.

    Weighted trials must be independent, and must represent every arm but the best without bias. If a trial
    is made of several draws, ``chosen`` and ``log_weights`` have a row for each draw. ``largest_regret`` is
    the most that a weighted trial can plausibly lose, if that is less than the worst arm does.

    With ``shares``, "recommended" counts each arm's recommendations. "allocation" then keeps ``pulls``, the
    total of each arm's pulls without any weights, if that is known.

    ``rounds`` are those that each trial used, and ``stops`` counts the trials that stopped before the cap.
    Neither is weighted.
    """
    trials, regrets = chosen.shape[-1], instance.regrets
    if log_weights is None:
        counts = np.bincount(chosen, minlength=len(regrets)).astype(float)
        regret = WeightedSum(
            trials, float(counts @ regrets), float(counts @ regrets**2), float(regrets.max())
        )
    else:
        chosen, log_weights = np.atleast_2d(chosen, log_weights)
        regret = _weighted_regret(regrets[chosen], log_weights, largest_regret or regrets.max())
    outcomes = {"regret": regret}
    if rounds is not None:
        outcomes |= sums_of_rounds(rounds, instance.sequence.budget, stops)
    if shares:
        if log_weights is not None:
            counts = _weighted_counts(instance, chosen, log_weights)
        outcomes["recommended"] = WeightedSum(trials, counts.tolist())
        if pulls is not None:
            outcomes["allocation"] = WeightedSum(trials, pulls.tolist())
    return outcomes


def _weighted_regret(regrets: Floats, log_weights: Floats, largest_regret: float) -> WeightedSum:
    trials, log_scale = regrets.shape[1], float(log_weights.max())
    if math.isinf(log_scale):
        return WeightedSum(trials, 0.0, log_scale=-math.inf)
    values = (regrets * np.exp(log_weights - log_scale)).sum(axis=0)
    largest = float(max(largest_regret, values.max()))
    return WeightedSum(trials, float(values.sum()), float(values @ values), largest, log_scale)


def _weighted_counts(instance: Instance, chosen: Ints, log_weights: Floats) -> Floats:
    """Weighted trials seek out the other arms, so the best arm gets what those leave."""
    counts = np.bincount(chosen.ravel(), np.exp(log_weights).ravel(), len(instance.regrets)).astype(float)
    counts[instance.regrets == 0] = 0
    counts[instance.ranking.best] = chosen.shape[1] - counts.sum()
    return counts
