"""From a design's weights to whole numbers of pulls."""

import heapq
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from adjbai.core.arrays import Floats, Ints, as_budget, as_finite
from adjbai.core.design.directions import Directions, in_span
from adjbai.core.design.exchange import exchange
from adjbai.core.design.span import whiten
from adjbai.core.errors import InfeasibleError, InputError

GUARANTEED_RATIO = 2.0  # Eq. 36
_NEAR_ENOUGH = 1.02  # no allocation is below 1 for an optimal design, so a search could gain little


@dataclass(frozen=True)
class Allocation:
    """Pulls per arm, and their worst variance as a multiple of the unrounded design's (Eq. 36)."""

    counts: Ints
    ratio: float


def round_design(weights: ArrayLike, T: int) -> Ints:
    """Pukelsheim's efficient rounding: pulls per arm that sum to T and maximise the least n_x / λ_x.

    With fewer rounds than weighted arms, the heaviest arms get one pull each.
    """
    budget = as_budget(T)
    weights = as_finite(weights, "weights")
    if weights.ndim != 1 or not weights.any() or weights.min() < 0:
        raise InputError("weights must be a list of numbers, none negative and at least one positive")
    support = np.flatnonzero(weights)
    support = support[np.argsort(-weights[support], kind="stable")][:budget]
    shares = weights[support] / weights[support[0]]
    shares /= shares.sum()
    counts = np.zeros(len(weights), dtype=np.int64)
    counts[support] = _apportion(shares, budget)
    return counts


def _apportion(shares: Floats, budget: int) -> list[int]:
    """Rounds up, then adds pulls where n/λ is least or removes them where (n − 1)/λ is greatest."""
    pulls, parts = np.ceil((budget - len(shares) / 2) * shares).astype(np.int64).tolist(), shares.tolist()
    missing = budget - sum(pulls)

    def turn(arm: int) -> tuple[float, int]:
        return (pulls[arm] if missing > 0 else 1 - pulls[arm]) / parts[arm], arm

    queue = sorted(map(turn, np.flatnonzero(shares).tolist()))
    for _ in range(abs(missing)):
        arm = queue[0][1]
        pulls[arm] += 1 if missing > 0 else -1
        heapq.heapreplace(queue, turn(arm))
    return pulls


def needs_no_check(weights: Floats, T: int, rank: int) -> bool:
    """Whether ``allocate`` is sure to keep efficient rounding, whose ratio for p weights is ≤ T/(T − p)."""
    return max(rank**2, 2 * int(np.count_nonzero(weights))) <= T


def allocate(arms: Floats, weights: Floats, T: int, directions: Directions) -> Allocation:
    """T pulls that estimate every direction nearly as well as the weights do.

    This is efficient rounding, as in Algorithm 1, wherever T is at least d² and the number of weighted arms
    and the result meets Eq. 36. Elsewhere it is improved by moving single pulls between arms.
    """
    counts = round_design(weights, T)
    span = whiten(arms)
    points, targets = span.coordinates, in_span(directions, span)
    ideal = targets.worst(points, weights / weights.sum())
    if ideal == np.inf:
        raise InfeasibleError("the arms that have weight cannot estimate every direction")
    ratio = T * targets.worst(points, counts) / ideal
    ample = max(points.shape[1] ** 2, np.count_nonzero(weights)) <= T
    if ratio > (GUARANTEED_RATIO if ample else _NEAR_ENOUGH):
        counts = exchange(points, weights, counts, targets)
        ratio = T * targets.worst(points, counts) / ideal
    if ratio == np.inf:
        raise InfeasibleError(
            f"T = {T} is too small: no allocation of so few pulls was found that estimates every direction "
            f"(the arms span {points.shape[1]} dimensions, and that many pulls always suffice)"
        )
    return Allocation(counts, ratio)
